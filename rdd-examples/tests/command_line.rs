//! The examples as their users run them.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdd-examples"));
    command.args(args).env("RUST_BACKTRACE", "1");
    command
}

#[track_caller]
fn stdout_of(args: &[&str]) -> String {
    let output = command(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_one_error(command: &mut Command, parts: &[&str]) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), output.stdout.len(), stderr.lines().count()), (Some(1), 0, 1), "{stderr}");
    assert!(stderr.starts_with("error: ") && parts.iter().all(|part| stderr.contains(part)), "{stderr}");
}

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> String {
    std::fs::write(folder.join(name), bytes).unwrap();
    folder.join(name).to_str().unwrap().to_owned()
}

#[test]
fn wordcount_prints_counts_on_stdout_and_totals_on_stderr() {
    assert_eq!(stdout_of(&["wordcount", "--top", "2"]), "20\tthe\n8\tand\n");
    let mut child = command(&["wordcount", "/dev/stdin", "--threads", "3", "--memory", "1M"]);
    let mut child = child.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("b a\u{a0}B\r\n\tb a".as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"2\ta\n2\tb\n1\tB\n"[..], &b"5 words, 3 distinct\n"[..]));
}

#[test]
fn bad_input_gives_one_clear_error() {
    let folder = tempfile::tempdir().unwrap();
    let latin = write(folder.path(), "latin.txt", b"ok\ncaf\xe9\n");
    assert_one_error(&mut command(&["wordcount", "missing.txt"]), &["missing.txt"]);
    assert_one_error(&mut command(&["wordcount", &latin]), &["latin.txt line 2", "lossy"]);
    assert_one_error(&mut command(&["wordcount", "--threads", "0"]), &["`threads`"]);
    assert_one_error(&mut command(&["wordcount", "--memory", "1K"]), &["`memory`"]);
    for (variable, value) in
        [("RDD_PARTITIONS", "0"), ("RDD_MEMORY", "lots"), ("RDD_PROGRESS", "maybe"), ("RDD_REPORT", "/no/such/a.html")]
    {
        assert_one_error(command(&["wordcount"]).env(variable, value), &[variable]);
    }
    assert_one_error(&mut command(&["sessions", &latin]), &["latin.txt line 1", "not a line of an access log"]);
    assert_one_error(
        command(&["flights", "--database", &latin]).stdout(Stdio::null()),
        &["cannot create", "latin.txt"],
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = tempfile::tempdir().unwrap();
    let words = write(folder.path(), "words.txt", (0..100_000).map(|n| format!("w{n} ")).collect::<String>());
    let mut child = command(&["wordcount", &words]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "1\tw0");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_job_leaves_no_spill_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut child = command(&["stress", "large-sorts"]).env("RDD_SPILL_DIR", folder.path()).spawn().unwrap();
    let descriptors = format!("/proc/{}/fd", child.id());
    let is_spill =
        |entry: std::fs::DirEntry| std::fs::read_link(entry.path()).is_ok_and(|file| file.starts_with(folder.path()));
    while !std::fs::read_dir(&descriptors).unwrap().flatten().any(is_spill) {
        assert!(child.try_wait().unwrap().is_none(), "it ended without a spill");
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_tour_shows_code_and_results() {
    let tour = stdout_of(&["tour"]);
    assert!(tour.contains("pipeline!(nums.distinct_with(4))\n    => 4 | ") && tour.contains("\n13. "));
    assert!(tour.contains("=> 1 2 2 6 6 10 11 11 15 | 24 28 29 30\n") && tour.contains("5 calls, and 2 calls"));
}

#[test]
fn flights_reports_and_fills_a_database() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("out.sqlite");
    let report = stdout_of(&["flights", "--threads", "3", "--database", database.to_str().unwrap()]);
    assert!(report.starts_with("7 flights: 5 by a known plane, 1 to an unknown airport\n"), "{report}");
    assert!(report.contains("Worst mean delay: Slow Lines, Inc., 30.000 minutes over 2 flights"), "{report}");
    let query = "SELECT group_concat(origin || dest || ' ' || flights || ' ' || mean_delay, ', ' ORDER BY origin, dest) FROM routes";
    let routes: String = rusqlite::Connection::open(database).unwrap().query_row(query, [], |row| row.get(0)).unwrap();
    assert_eq!(routes, "EWRORD 2 1.0, EWRSJU 1 8.0, JFKORD 1 -4.0, LGADEN 2 30.0");
}

#[test]
fn sessions_end_at_a_gap() {
    let expected = "4 sessions\nseconds\trequests\tvisitor\n1200\t3\t192.0.2.1\n600\t2\t203.0.113.9\n150\t2\t198.51.100.7\n0\t1\t192.0.2.1\n";
    assert_eq!(stdout_of(&["sessions"]), expected);
    assert!(stdout_of(&["sessions", "--gap", "5"]).starts_with("6 sessions"));
}

#[test]
fn tfidf_scores_counts_by_rarity() {
    let best = stdout_of(&["tfidf", "--top", "2"]);
    let lines = Vec::from_iter(best.lines().map(|line| line.rsplit(['/', '\\']).next().unwrap()));
    // Three of a word that only one of three files has: 3 ln 3.
    assert_eq!((lines[0], lines[2]), ("bakery.txt\tbread 3.30, by 3.30", "orchard.txt\tapples 3.30, ladders 2.20"));
}

#[test]
fn pagerank_solves_a_small_graph() {
    let folder = tempfile::tempdir().unwrap();
    // With the dangling node's rank shared evenly, a = 0.075 + 0.425 b and a + b = 1.
    assert_eq!(
        stdout_of(&["pagerank", &write(folder.path(), "links", "a b\n"), "--rounds", "40"]),
        "0.649123\tb\n0.350877\ta\n"
    );
    let total: f64 = stdout_of(&["pagerank"]).lines().map(|line| line[..8].parse::<f64>().unwrap()).sum();
    assert!((total - 1.0).abs() < 1e-5);
}

#[test]
fn kmeans_finds_the_centres() {
    assert_eq!(
        stdout_of(&["kmeans"]).replace("-0.00", "0.00"),
        "1000\t[0.00, 0.00]\n1000\t[10.00, 2.00]\n1000\t[4.00, 9.00]\n"
    );
    let folder = tempfile::tempdir().unwrap();
    let points = write(folder.path(), "points.csv", "x;y\n0;0\n9;9\n0;1\n");
    assert_eq!(stdout_of(&["kmeans", "-k", "2", &points]), "2\t[0.00, 0.50]\n1\t[9.00, 9.00]\n");
    assert_one_error(&mut command(&["kmeans", "-k", "4", &points]), &["only 3 different points"]);
}

#[test]
fn dedup_finds_near_copies() {
    let found = stdout_of(&["dedup"]);
    assert!(
        found.starts_with("3\tlike 1\t0.") && found.ends_with("\n5\tlike 2\t1.00\n") && found.lines().count() == 2,
        "{found}"
    );
}

#[test]
#[ignore = "needs Debian's dict-gcide"]
fn wordcount_on_the_dictionary() {
    let dictionary = "/usr/share/dictd/gcide.dict.dz";
    let output = command(&["wordcount", "--lossy", "--top", "3", dictionary]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "206537\t[1913\n204811\tWebster]\n185047\tof\n");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "5399736 words, 668163 distinct\n");
    assert_one_error(&mut command(&["wordcount", dictionary]), &["line 110764:"]);
}

#[test]
#[ignore = "needs the nycflights13 tables in the folder that NYCFLIGHTS13 names"]
fn flights_on_the_real_tables() {
    let report = stdout_of(&["flights", &std::env::var("NYCFLIGHTS13").unwrap()]);
    assert!(report.starts_with("336776 flights: 284170 by a known plane, 7602 to an unknown airport\n"), "{report}");
    assert!(report.contains("Worst mean delay: Frontier Airlines Inc., 20.216 minutes over 682 flights"), "{report}");
}

#[cfg(feature = "parquet")]
#[test]
#[ignore = "needs the nycflights13 tables in the folder that NYCFLIGHTS13 names"]
fn lake_loads_months_and_reads_only_one() {
    let sample = stdout_of(&["lake"]);
    assert!(sample.starts_with("JFK   -3.000 min       1 flights\nLGA   27.500 min       2 flights\n"), "{sample}");

    let (folder, flights) = (tempfile::tempdir().unwrap(), std::env::var("NYCFLIGHTS13").unwrap() + "/flights.csv");
    let table = folder.path().join("table").display().to_string();
    let report = stdout_of(&["lake", &flights, "--table", &table, "--month", "7"]);
    assert!(
        report.starts_with("EWR   22.035 min   10196 flights\n") && report.contains("passing over 11 folders"),
        "{report}"
    );
    let february =
        write(folder.path(), "new.csv", "year,month,day,carrier,origin,dest,dep_delay\n2013,2,1,HA,JFK,ORD,5\n");
    assert!(stdout_of(&["lake", &february, "--table", &table]).starts_with("JFK    5.000 min       1 flights\n\n"));
    assert_eq!(stdout_of(&["lake", "--no-load", "--table", &table, "--month", "7"]), report);
}
