//! A fault at every point where one can happen. Each run gives the right answer or one error, and
//! leaves nothing behind.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result, SpillStep};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::common::{Folder, TINY, assert_nothing_left, names_in};

/// Goes off at one call, counted from 1.
struct Fuse(AtomicI64);

impl Fuse {
    const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    fn blows(&self) -> bool {
        self.0.fetch_sub(1, Relaxed) == 1
    }

    /// Panics without the hook, which would print thousands of messages.
    fn panic_if_due(&self) {
        if self.blows() {
            std::panic::resume_unwind(Box::new("injected"));
        }
    }

    /// Runs `job` with the fuse at each of about `most` calls, and returns how many runs failed.
    fn try_each<R: PartialEq>(
        &self,
        most: usize,
        cx: &RddContext,
        kind: ErrorKind,
        job: impl Fn() -> Result<R>,
    ) -> usize {
        self.0.store(0, Relaxed);
        let expected = job().unwrap();
        let calls = -self.0.load(Relaxed);
        let mut failures = 0;
        for call in (1..=calls).step_by((calls as usize).div_ceil(most).max(1)) {
            self.0.store(call, Relaxed);
            match job() {
                Ok(found) => assert!(found == expected, "a fault at call {call} changed the answer"),
                Err(error) => {
                    assert!(error.kind() == kind && error.to_string().contains("injected"), "{error}");
                    failures += 1;
                }
            }
            assert_nothing_left(cx);
        }
        self.0.store(0, Relaxed);
        assert!(job().unwrap() == expected, "the context works afterwards");
        failures
    }
}

/// Every kind of shuffle, on rows that are wide enough to spill. `call` stands in each closure.
fn job<K: Key + Ord + Clone>(
    cx: &RddContext,
    key: fn(u64) -> K,
    width: usize,
    call: &(impl Fn() + Sync),
) -> Result<Vec<usize>> {
    let pairs = pipeline!(cx.range(0..48).inspect(|_| call()).map(|n| (key(n % 12), "x".repeat(width + n as usize))));
    let longest = pairs.reduce_by_key(|a, b| {
        call();
        a.max(b)
    });
    let groups = pairs.repartition(2).group_by_key().cache();
    pipeline!(
        groups
            .join(&longest)
            .flat_map_values(|(group, longest)| group.iter().map(move |text| (text, longest.len())))
            .sort_by_key()
            .map_partitions(|rows| rows.inspect(|_| call()))
            .map(|(_, (text, longest))| longest - text.len())
            .collect()
    )
}

#[test]
fn a_fault_in_any_spill_step_gives_one_error_or_with_a_retry_the_answer() {
    let folder = Folder::new();
    for step in [SpillStep::Create, SpillStep::Write, SpillStep::Read, SpillStep::Map] {
        for retries in [0, 1] {
            let fuse = Arc::new(Fuse::new());
            let shared = fuse.clone();
            let hook =
                move |at| if at == step && shared.blows() { Err(std::io::Error::other("injected")) } else { Ok(()) };
            let builder = RddContext::builder().threads(2).memory(TINY).retries(retries).spill_dir(&*folder);
            let cx = builder.spill_hook(hook).build().unwrap();
            // Only large ranges are mapped, and small ones are read by the thousand.
            let (width, most) = match step {
                SpillStep::Map => (270_000, usize::MAX),
                SpillStep::Read => (20_000, 100),
                _ => (20_000, usize::MAX),
            };
            let failures = fuse.try_each(if retries > 0 { 30 } else { most }, &cx, ErrorKind::Spill, || {
                job(&cx, |n| n, width, &|| ())
            });
            assert_eq!(failures > 0, retries == 0, "{failures} failures at {step:?} with {retries} retries");
            assert!(names_in(&folder).is_empty());
        }
    }
}

static CLOSURE: Fuse = Fuse::new();
static HASH: Fuse = Fuse::new();
static ORD: Fuse = Fuse::new();
static SERIALIZE: Fuse = Fuse::new();
static DESERIALIZE: Fuse = Fuse::new();

#[derive(Clone, PartialEq, Eq)]
struct Fragile(u64);

impl Hash for Fragile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        HASH.panic_if_due();
        self.0.hash(state);
    }
}

impl Ord for Fragile {
    fn cmp(&self, other: &Self) -> Ordering {
        ORD.panic_if_due();
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Fragile {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Fragile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SERIALIZE.panic_if_due();
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fragile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DESERIALIZE.panic_if_due();
        u64::deserialize(deserializer).map(Self)
    }
}

#[test]
fn a_panic_in_any_call_of_the_users_code_gives_one_error() {
    let cx = RddContext::builder().threads(2).memory(TINY).build().unwrap();
    for fuse in [&CLOSURE, &HASH, &ORD, &SERIALIZE, &DESERIALIZE] {
        let failures =
            fuse.try_each(usize::MAX, &cx, ErrorKind::Panic, || job(&cx, Fragile, 20_000, &|| CLOSURE.panic_if_due()));
        assert!(failures > 48, "only {failures} calls");
    }
    assert!(cx.metrics().bytes_spilled > 0);
}
