//! Globs mean what they mean in bash, and no folder is read twice.

use rdd_runtime::ErrorKind::Input;
use rdd_runtime::Result;

use crate::common::{Folder, LARGE, TINY, assert_fails, context};

#[test]
fn classes_braces_and_escapes_are_as_in_bash() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for name in ["a.log", "b.log", "é.log", "7.log", "08/x", "09/x", "10/x", "*.txt", "[.txt", "].txt"] {
        folder.write(name, name);
    }
    let cases: [(&str, &[&str]); 14] = [
        ("[[:alpha:]].log", &["a.log", "b.log", "é.log"]),
        ("[^a].log", &["7.log", "b.log", "é.log"]),
        ("[!a-z7].log", &["é.log"]),
        ("[a^].log", &["a.log"]),
        ("[[:digit:]é].log", &["7.log", "é.log"]),
        ("?.log", &["7.log", "a.log", "b.log", "é.log"]),
        ("{b,a}.log", &["b.log", "a.log"]),
        ("{a.log,{0,1}?/x}", &["a.log", "08/x", "09/x", "10/x"]),
        ("{09..10}", &["09/x", "10/x"]),
        ("a**g", &["a.log"]),
        ("[.t*", &["[.txt"]),
        ("[]].txt", &["].txt"]),
        ("[^]*].txt", &["[.txt"]),
        (if cfg!(unix) { "\\*.t*" } else { "[*].t*" }, &["*.txt"]),
    ];
    for (glob, files) in cases {
        assert_eq!(cx.text_file(folder.join(glob)).collect()?, files, "{glob}");
    }
    if cfg!(unix) {
        folder.write("-.log", "-.log");
        folder.write("a,b", "a,b");
        for (glob, files) in [("[a\\-c].log", &["-.log", "a.log"][..]), ("[a\\]].txt", &["].txt"]), ("a\\,b", &["a,b"])]
        {
            assert_eq!(cx.text_file(folder.join(glob)).collect()?, files, "{glob}");
        }
    }
    let refused = |glob, parts| assert_fails(cx.text_file(folder.join(glob)).count(), Input, parts);
    refused("{a,c}.log", &["c.log"]);
    refused("{1..999999999}", &["over 100000 paths"]);
    refused("[[:space:]]", &["named classes"]);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_folder_is_entered_once_however_many_links_lead_to_it() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for name in ["logs/2026/a.log", "logs/2027/b.log", "elsewhere/c.log"] {
        folder.write(name, name);
    }
    let links = [("2027", "0-latest"), ("..", "2026/up"), ("../elsewhere", "more"), ("../elsewhere", "more-again")];
    for (target, link) in links {
        std::os::unix::fs::symlink(target, folder.join("logs").join(link)).unwrap();
    }
    let paths = |glob: &str| -> Result<Vec<String>> {
        let paths = cx.text_file(folder.join("logs").join(glob)).with_origin().keys().collect()?;
        Ok(paths.iter().map(|path| path.rsplit("logs/").next().unwrap().to_owned()).collect())
    };
    for glob in ["", "*", "*/*.log", "**/*.log"] {
        assert_eq!(paths(glob)?, ["2026/a.log", "2027/b.log", "more/c.log"], "{glob}");
    }
    assert_eq!(paths("**/0-latest/*")?, ["0-latest/b.log"], "a link is followed where only it matches");
    Ok(())
}

#[test]
fn a_folder_for_a_value_of_a_column_is_not_hidden_by_its_underscore() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    for name in ["table/_day=1/part", "table/_temporary/part", "table/_SUCCESS"] {
        folder.write(name, name);
    }
    assert_eq!(cx.text_file(folder.join("table")).collect()?, ["table/_day=1/part"]);
    Ok(())
}

#[test]
fn a_listing_larger_than_the_budget_is_in_the_order_of_names() -> Result<()> {
    let (cx, folder) = (context(TINY), Folder::new());
    let name = |n: u32| format!("{:03}{}/{n:04}{}", n / 100, "-".repeat(n as usize / 100), "x".repeat(200));
    (0..3_000).for_each(|n| _ = folder.write(&name(n), n.to_string()));
    assert!(cx.text_file(&*folder).partitions(7).collect()?.into_iter().eq((0..3_000).map(|n| n.to_string())));
    assert!(cx.metrics().peak_disk > 0);
    Ok(())
}
