//! What a closure owns is dropped when Rust would drop it, also where its result may borrow.

use std::fs::{File, read_to_string};
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex};

use rdd_runtime::Result;
use rdd_runtime::prelude::*;

use super::cx;

static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn log(event: &str) {
    EVENTS.lock().unwrap().push(event.to_owned());
}

#[derive(Debug)]
struct Logged(&'static str);

impl Logged {
    fn new(name: &'static str) -> Self {
        log(&format!("made {name}"));
        Self(name)
    }
}

impl Drop for Logged {
    fn drop(&mut self) {
        log(&format!("dropped {}", self.0));
    }
}

trait Part: Sized {
    fn size(&self) -> usize;

    fn into_size(self) -> usize {
        self.size()
    }
}

impl Part for Logged {
    fn size(&self) -> usize {
        log(&format!("used {}", self.0));
        self.0.len()
    }
}

impl Part for String {
    fn size(&self) -> usize {
        self.len()
    }
}

fn consume(part: impl Part) -> usize {
    part.size()
}

struct Halves<L, R> {
    left: L,
    right: R,
}

#[test]
#[allow(unused, clippy::all, reason = "the chains are generated")]
fn generated_chains_give_the_rows_and_the_drops_of_the_plain_chain() -> Result<()> {
    macro_rules! same_events {
        ($($chain:tt)*) => {
            let fused = (pipeline!($($chain)*.collect())?, std::mem::take(&mut *EVENTS.lock().unwrap()));
            let plain = ($($chain)*.collect()?, std::mem::take(&mut *EVENTS.lock().unwrap()));
            assert_eq!(fused, plain, "{}", stringify!($($chain)*));
            assert!(fused.1.contains(&"dropped left".to_owned()));
        };
    }
    let (n, row, made, turn) = (11usize, 12usize, 13usize, 14usize);
    // With one row, each plain operator ends before the next begins.
    let source = cx().range_with(1, 0..1);
    include!(concat!(env!("OUT_DIR"), "/chains.rs"));
    same_events!(source.map(|_| (Logged::new("left"), 1)).values().inspect(|_| log("next")));
    same_events!(source.map(|_| (1, Logged::new("left"))).keys().inspect(|_| log("next")));
    same_events!(source.map(|_| (Logged::new("left"), 1)).map(|(ref a, b)| a.size() + b).inspect(|_| log("next")));
    same_events!(source.map(|_| (1, Logged::new("left"))).map_values(|v| v.size()).inspect(|_| log("next")));
    Ok(())
}

#[test]
fn a_writer_is_flushed_before_the_next_operator() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let writers = cx().range(0..2).map(|n| {
        let path = folder.path().join(n.to_string());
        (BufWriter::new(File::create(&path).unwrap()), path)
    });
    both_ways!(
        ["hello\n", "hello\n"],
        writers
            .map(|(mut writer, path)| {
                writeln!(writer, "hello").unwrap();
                path
            })
            .map(|path| read_to_string(path).unwrap())
            .collect()
    );
    both_ways!(
        ["hello", "hello"],
        writers
            .map(|(mut writer, path)| (writer.write(b"hello").unwrap(), path.clone()))
            .map(|(_, path)| read_to_string(path).unwrap())
            .collect()
    );
    let borrowed = pipeline!(
        writers
            .map(|(mut writer, path)| {
                write!(writer, "{}", path.display()).unwrap();
                path.to_str().unwrap()
            })
            .filter(|path| read_to_string(path).unwrap() == *path)
            .count()
    )?;
    assert_eq!(borrowed, 2, "one part lends while the other is dropped");
    Ok(())
}

#[test]
fn a_guard_that_is_a_row_is_released_by_the_closure_that_takes_it() -> Result<()> {
    let shared = Mutex::new(7u64);
    // `try_lock` fails where `lock` would hang.
    let peek = |n: u64| n + *shared.try_lock().unwrap();
    let guards = cx().range_with(1, 0..1).map(|_| shared.lock().unwrap());
    both_ways!([14], guards.map(|guard| *guard).map(peek).collect());
    both_ways!([56], guards.map(|guard| guard.pow(2)).map(peek).collect());
    both_ways!([14], guards.map(Some).map(|guard| **guard.as_ref().unwrap()).map(peek).collect());
    both_ways!([8], guards.map(|guard| (1, guard)).keys().map(peek).collect());
    both_ways!([8], guards.map(|guard| (guard, 1)).values().map(peek).collect());
    Ok(())
}

#[test]
fn data_of_any_usual_type_lends() -> Result<()> {
    #[derive(serde::Deserialize)]
    struct OnlyRead {
        text: String,
    }
    #[derive(Clone, Copy)]
    struct Bare([u8; 1]);
    struct WithoutSerde {
        text: String,
    }
    let texts = cx().parallelize(["a".to_owned()]);
    assert_eq!(pipeline!(texts.map(|text| OnlyRead { text }).map(|row| row.text.as_str()).collect())?, ["a"]);
    assert_eq!(pipeline!(texts.map(Arc::<str>::from).map(|text| text.trim()).collect())?, ["a"]);
    assert_eq!(pipeline!(texts.map(|_| Bare([1])).map(|row| &row.0[..]).collect())?, [[1]]);
    assert_eq!(pipeline!(texts.map(|_| vec![Bare([1])]).map(|rows| &rows[0].0[..]).collect())?, [[1]]);
    assert_eq!(pipeline!(texts.map(|ref text| text.trim()).collect())?, ["a"]);
    let rows = texts.map(|text| WithoutSerde { text });
    assert_eq!(pipeline!(rows.map(|WithoutSerde { text }| text.trim()).collect())?, ["a"]);
    both_ways!([1], rows.map(|row| row.text.len()).collect());
    let through_a_local = pipeline!(
        texts
            .flat_map(|text| {
                let mut both = Vec::new();
                for _ in 0..2 {
                    both.push(text.trim());
                }
                both
            })
            .collect()
    )?;
    assert_eq!(through_a_local, ["a", "a"]);
    Ok(())
}
