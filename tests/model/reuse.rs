//! Random programs that use each RDD in several actions, while the file under them changes.
//!
//! The model says which rows an action must see: those of the file as it is now, but for what a cache or
//! a shuffle has stored.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rdd_runtime::prelude::*;
use rdd_runtime::{ErrorKind, Result};

use crate::common::{Folder, LARGE, TINY, assert_nothing_left, sorted};

type Rows = Vec<(u64, u64)>;

/// What the model knows outside its RDDs.
#[derive(Default)]
struct World {
    file: Rows,
    /// The number of the running action, which the impure closure adds to each value.
    action: u64,
    impure_calls: u64,
}

type Model = Rc<dyn Fn(&mut World) -> Rows>;
type Node = (Rdd<'static, (u64, u64)>, Model);

/// Computes `model` in the first action that needs it.
fn stored(model: impl Fn(&mut World) -> Rows + 'static) -> Model {
    let rows = OnceCell::new();
    Rc::new(move |world| rows.get_or_init(|| model(world)).clone())
}

fn sums(rows: Rows) -> Rows {
    let mut sums = BTreeMap::new();
    rows.into_iter().for_each(|(key, value)| *sums.entry(key).or_default() += value);
    sums.into_iter().collect()
}

struct Program {
    cx: RddContext,
    random: StdRng,
    path: PathBuf,
    world: World,
    action: Arc<AtomicU64>,
    impure_calls: Arc<AtomicU64>,
    nodes: Vec<Node>,
}

#[test]
fn rdds_that_several_actions_use_agree_with_the_model() -> Result<()> {
    for seed in 0..30 {
        let (folder, memory) = (Folder::new(), [TINY, LARGE][seed as usize % 2]);
        let cx = RddContext::builder().memory(memory).threads(3).partitions(1 + seed as usize % 5).build()?;
        let path = cx.once(|| folder.join("rows"))?;
        let mut program = Program::new(&cx, path, seed)?;
        for _ in 0..25 {
            match program.random.random_range(0..10) {
                0..5 => program.add_node(),
                5..8 => program.check_an_action(seed)?,
                8 => program.change_the_file_between_actions()?,
                _ => program.change_the_file_during_an_action(seed)?,
            }
        }
        drop(program);
        assert_nothing_left(&cx);
    }
    Ok(())
}

impl Program {
    fn new(cx: &RddContext, path: PathBuf, seed: u64) -> Result<Self> {
        let source: Node = (cx.json_lines(&path).into(), Rc::new(|world| world.file.clone()));
        let mut program = Self {
            cx: cx.clone(),
            random: StdRng::seed_from_u64(seed),
            path,
            world: World::default(),
            action: Arc::default(),
            impure_calls: Arc::default(),
            nodes: vec![source],
        };
        program.change_the_file_between_actions().map(|()| program)
    }

    fn add_node(&mut self) {
        let [(rdd, model), (other, other_model)] =
            [(); 2].map(|()| self.nodes.choose(&mut self.random).unwrap().clone());
        let node: Node = match self.random.random_range(0..6) {
            0 => (rdd.union(&other), Rc::new(move |world| [model(world), other_model(world)].concat())),
            1 => (rdd.coalesce(1), model),
            2 => (rdd.reduce_by_key(|a, b| a + b), stored(move |world| sums(model(world)))),
            3 => (
                rdd.cogroup(&other).map_values(|(left, right)| left.iter().chain(right).sum()),
                stored(move |world| sums([model(world), other_model(world)].concat())),
            ),
            _ => {
                let (action, calls) = (self.action.clone(), self.impure_calls.clone());
                let impure = move |value| {
                    calls.fetch_add(1, Relaxed);
                    value + action.load(Relaxed)
                };
                let model = stored(move |world| {
                    let rows = model(world);
                    world.impure_calls += rows.len() as u64;
                    rows.into_iter().map(|(key, value)| (key, value + world.action)).collect()
                });
                (rdd.map_values(impure).cache(), model)
            }
        };
        self.nodes.push(node);
    }

    fn check_an_action(&mut self, seed: u64) -> Result<()> {
        self.world.action = self.action.fetch_add(1, Relaxed) + 1;
        let (rdd, model) = self.nodes.choose(&mut self.random).unwrap();
        let rows = match self.random.random_range(0..3) {
            0 => rdd.collect()?,
            1 => rdd.with_iter(Vec::from_iter)?,
            _ => {
                let (rows, indexes): (Rows, Vec<u64>) = rdd.zip_with_index().collect()?.into_iter().unzip();
                assert!(indexes.into_iter().eq(0..rows.len() as u64), "seed {seed}");
                rows
            }
        };
        assert!(sorted(rows) == sorted(model(&mut self.world)), "seed {seed}:\n{}", rdd.explain()?);

        let processes = std::env::var("RDD_SIZE").map_or(1, |size| size.parse().unwrap());
        let calls = self.cx.generate(processes, |_| [self.impure_calls.load(Relaxed)]).sum()?;
        assert_eq!(calls, self.world.impure_calls, "seed {seed}: each cached row is computed once");
        Ok(())
    }

    /// Gives the model new rows, and returns a function that puts them in the file.
    fn next_version(&mut self) -> impl Fn() + Sync + use<> {
        let rows = self.random.random_range(1..200);
        self.world.file =
            (0..rows).map(|_| (self.random.random_range(0..20), self.random.random_range(0..99))).collect();
        let text: String = self.world.file.iter().map(|(key, value)| format!("[{key},{value}]\n")).collect();
        let path = self.path.clone();
        move || {
            std::fs::write(path.with_extension("new"), &text).unwrap();
            std::fs::rename(path.with_extension("new"), &path).unwrap();
        }
    }

    fn change_the_file_between_actions(&mut self) -> Result<()> {
        let replace = self.next_version();
        self.cx.once(replace)
    }

    fn change_the_file_during_an_action(&mut self, seed: u64) -> Result<()> {
        let (old, replace) = (self.world.file.clone(), self.next_version());
        let is_due = AtomicBool::new(self.cx.is_leader());
        let replace_once = || _ = is_due.swap(false, Relaxed).then(&replace);
        match self.nodes[0].0.inspect(|_| replace_once()).zip_with_index().keys().collect() {
            Ok(rows) => assert!(rows == old, "seed {seed}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Input, "{error}"),
        }
        self.cx.once(replace_once)
    }
}
