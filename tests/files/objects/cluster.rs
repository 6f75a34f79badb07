//! Three processes that share nothing but a store.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use super::{this_test, with_store};
use crate::common::{Folder, LARGE, context, sorted};
use crate::partitioned::{Visit, visit};

/// Runs this test again as a cluster, each process with a folder of its own. Returns whether all succeed.
fn run_three(folders: &[Folder; 3], settings: &[(&str, &str)]) -> bool {
    let leader = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let processes = [0, 1, 2].map(|rank| {
        let (folder, mut command) = (&folders[rank], Command::new(std::env::current_exe().unwrap()));
        command.args(this_test()).current_dir(&**folder).env("TMPDIR", &**folder).stdin(Stdio::null());
        command.env("RDD_SECRET_FILE", folder.write("secret", "ab".repeat(32))).env("RDD_RANK", rank.to_string());
        command
            .envs([("RDD_LEADER", &*leader), ("RDD_SIZE", "3"), ("RDD_LAUNCH", "nightly")])
            .envs(settings.iter().copied());
        command.spawn().unwrap()
    });
    processes.map(|mut process| process.wait().unwrap().success()) == [true; 3]
}

fn job(url: &str) -> Result<()> {
    let (cx, setting) = (RddContext::new()?, |name| std::env::var(name).unwrap_or_default());
    let rows = cx.csv_file::<Visit>(format!("{url}in/*.csv"));
    let rows = rows.inspect(|_| assert!(setting("RDD_RESUME").is_empty(), "the checkpoint has these rows"));
    let latest =
        rows.key_by(|row| row.id % 1000).reduce_by_key(Ord::max).values().checkpoint(format!("{url}checkpoints"));
    let latest = latest.try_map(|row| if setting("BAD_ID") == row.id.to_string() { Err("a bad row") } else { Ok(row) });
    latest.save_as_parquet(Output::dir(format!("{url}table")).partition_by(["city"]))?;
    latest.sort_by(|row| row.id).save_as_csv_file(format!("{url}one.csv.gz"), For::Programs)
}

#[test]
#[ignore = "needs an S3 server"]
fn three_processes_read_shuffle_checkpoint_and_save() {
    if std::env::var_os("RDD_LEADER").is_some() {
        return job(&std::env::var("URL").unwrap()).unwrap();
    }
    with_store(&[], |store| {
        let (cx, url, folders) = (context(LARGE), store.url(""), [(); 3].map(|()| Folder::new()));
        cx.range(0..50_000).map(visit).save_as_csv(store.url("in"))?;

        assert!(!run_three(&folders, &[("URL", &url), ("BAD_ID", "49999")]));
        let [objects, uploads] = store.keys();
        assert!(
            uploads.is_empty() && objects.iter().all(|key| key.starts_with("in/") || key.starts_with("checkpoints/")),
            "{objects:?}"
        );

        assert!(run_three(&folders, &[("URL", &url), ("RDD_RESUME", "1")]));
        let expected = Vec::from_iter((49_000..50_000).map(visit));
        assert_eq!(sorted(cx.parquet_file::<Visit>(store.url("table")).collect()?), expected);
        assert_eq!(cx.csv_file::<Visit>(store.url("one.csv.gz")).collect()?, expected);
        assert_eq!(store.keys()[1], [""; 0]);
        Ok(())
    });
}
