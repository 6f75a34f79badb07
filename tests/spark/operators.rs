//! Each of Spark's operators in terms of ours.

use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde_json::{Value, json};

use super::case::{Any, Case, Input, Step, key_type};
use crate::common::Folder;

pub fn is_keyed_shuffle(op: &str) -> bool {
    op.ends_with("ByKey")
        || op.ends_with("Join")
        || ["join", "cogroup", "groupBy", "distinct", "intersection", "subtract"].contains(&op)
}

trait Row: Key + Ord + Clone + Sync {}
impl<T: Key + Ord + Clone + Sync> Row for T {}

pub struct Run<'r> {
    pub cx: &'r RddContext,
    pub case: &'r Case,
    pub fused: bool,
    /// The count for the `_with` twin.
    pub partitions: Option<usize>,
}

/// The partitions of an operator or its twin, with or without the macro.
macro_rules! shuffled {
    ($run:ident, $input:ident . $plain:ident / $twin:ident ($($arg:tt)*)) => {
        match $run.partitions {
            Some(n) => partitions(chain!($run.fused, $input.$twin(n, $($arg)*))),
            None => partitions(chain!($run.fused, $input.$plain($($arg)*))),
        }
    };
}

fn partitions<T: Data>(rdd: Rdd<T>) -> Result<Value> {
    Ok(json!(rdd.glom().collect()?))
}

impl<'r> Run<'r> {
    pub fn answer(&self) -> Result<Value> {
        let rows = &*self.case.inputs[0].rows;
        match (rows, key_type(rows)) {
            ("File", _) => self.text_file(),
            ("Double", _) => self.doubles(),
            ("Int", _) => self.rows::<i32>(|input| self.input(input, Self::step)),
            ("Long", _) => self.rows::<i64>(|input| self.input(input, Self::step)),
            ("String", _) => self.rows::<String>(|input| self.input(input, Self::step)),
            (_, None) => self.rows::<Any>(|input| self.input(input, Self::step)),
            (_, Some("Int")) => self.pairs::<i32>(),
            (_, Some("Long")) => self.pairs::<i64>(),
            (_, Some("String")) => self.pairs::<String>(),
            (_, Some("Boolean")) if self.case.step.op == "partitionBy" => self.placed::<bool>(),
            (_, Some("Char")) if self.case.step.op == "partitionBy" => self.placed::<char>(),
            (_, Some(_)) => self.pairs::<Any>(),
        }
    }

    fn input<T: Row>(
        &self,
        input: &'r Input,
        step: fn(&Self, &Rdd<'r, T>, &'r Step) -> Option<Rdd<'r, T>>,
    ) -> Rdd<'r, T> {
        key_type(&input.rows);
        let (rows, count): (Vec<T>, _) =
            (serde_json::from_value(input.data.clone()).unwrap(), input.partitions.max(0) as usize);
        let rdd = if self.fused {
            pipeline!(self.cx.parallelize_with(count, rows))
        } else {
            self.cx.parallelize_with(count, rows)
        };
        input
            .pre
            .iter()
            .fold(rdd, |rdd, pre| step(self, &rdd, pre).unwrap_or_else(|| panic!("unknown step {}", pre.op)))
    }

    /// The operators that keep the type of their rows, and so may come before another.
    fn step<T: Row>(&self, rdd: &Rdd<'r, T>, step: &'r Step) -> Option<Rdd<'r, T>> {
        let (fused, n) = (self.fused, step.count().unwrap_or(0));
        let f = |row: &T| Any::of(row).apply(&step.arg::<String>("f"));
        Some(match &*step.op {
            "parallelize" => rdd.clone(),
            "map" => chain!(fused, rdd.map(move |row| f(&row).to::<T>())),
            "filter" => chain!(fused, rdd.filter(move |row| f(row).to())),
            "coalesce" if !step.arg::<bool>("shuffle") => chain!(fused, rdd.coalesce(n)),
            "coalesce" | "repartition" => chain!(fused, rdd.repartition(n)),
            "sample" if step.arg("replace") => {
                chain!(fused, rdd.sample_with_replacement(step.arg("fraction"), step.seed()))
            }
            "sample" => chain!(fused, rdd.sample(step.arg("fraction"), step.seed())),
            _ => return None,
        })
    }

    fn pair_step<K: Row>(&self, rdd: &Rdd<'r, (K, Any)>, step: &'r Step) -> Option<Rdd<'r, (K, Any)>> {
        let f = |value: Any| value.apply(&step.arg::<String>("f"));
        Some(match (&*step.op, step.count()) {
            ("partitionBy", Some(n)) => chain!(self.fused, rdd.partition_by(n)),
            ("mapValues", _) => chain!(self.fused, rdd.map_values(f)),
            ("flatMapValues", _) => chain!(self.fused, rdd.flat_map_values(move |value| f(value).items())),
            ("sortByKey", Some(n)) if step.arg("ascending") => chain!(self.fused, rdd.sort_by_key_with(n)),
            ("sortByKey", Some(n)) => chain!(self.fused, rdd.sort_by_key_desc_with(n)),
            ("sortByKey", None) if step.arg("ascending") => chain!(self.fused, rdd.sort_by_key()),
            ("sortByKey", None) => chain!(self.fused, rdd.sort_by_key_desc()),
            _ => return self.step(rdd, step),
        })
    }

    fn rows<T: Row>(&self, load: impl Fn(&'r Input) -> Rdd<'r, T>) -> Result<Value> {
        let (fused, Case { step, inputs, .. }) = (self.fused, self.case);
        let rdd = load(&inputs[0]);
        if let Some(rdd) = self.step(&rdd, step) {
            return partitions(rdd);
        }
        let name = || step.arg::<String>("f");
        let f = |row: &T| Any::of(row).apply(&name());
        let merge = |a: T, b: T| Any::of(&a).merge(Any::of(&b), &name()).to::<T>();
        let num = || step.arg::<i64>("num").max(0) as usize;
        match &*step.op {
            "flatMap" => partitions(chain!(fused, rdd.flat_map(|row| f(&row).items()))),
            "mapPartitions" if name() == "sum" => {
                partitions(chain!(fused, rdd.map_partitions(|rows| [rows.map(|row| Any::of(&row).int()).sum::<i64>()])))
            }
            "mapPartitions" => partitions(chain!(
                fused,
                rdd.map_partitions(|rows| Any::of(&Vec::from_iter(rows)).apply(&name()).items())
            )),
            "mapPartitionsWithIndex" if name() == "tag_index" => partitions(chain!(
                fused,
                rdd.map_partitions_with_index(|index, rows| rows.map(move |row| (index, row)))
            )),
            "glom" => partitions(chain!(fused, rdd.glom())),
            "zipWithIndex" => partitions(chain!(fused, rdd.zip_with_index())),
            "zipWithUniqueId" => partitions(chain!(fused, rdd.zip_with_unique_id())),
            "randomSplit" => {
                let parts = chain!(fused, rdd.random_split(&step.arg::<Vec<f64>>("weights"), step.seed()));
                parts.into_iter().map(partitions).collect()
            }
            "union" => partitions(chain!(fused, rdd.union(&load(&inputs[1])))),
            "zip" => partitions(chain!(fused, rdd.zip(&self.input::<Any>(&inputs[1], Self::step)))),
            "cartesian" => partitions(chain!(fused, rdd.cartesian(&self.input::<Any>(&inputs[1], Self::step)))),
            "distinct" => shuffled!(self, rdd.distinct / distinct_with()),
            "intersection" => shuffled!(self, rdd.intersection / intersection_with(&load(&inputs[1]))),
            "subtract" => shuffled!(self, rdd.subtract / subtract_with(&load(&inputs[1]))),
            "groupBy" => match &*name() {
                "identity" => shuffled!(self, rdd.group_by / group_by_with(|row| row.clone())),
                "is_even" | "gt20" => shuffled!(self, rdd.group_by / group_by_with(|row| f(row).to::<bool>())),
                _ => shuffled!(self, rdd.group_by / group_by_with(|row| f(row).to::<i32>())),
            },
            "sortBy" if step.arg("ascending") => shuffled!(self, rdd.sort_by / sort_by_with(f)),
            "sortBy" => shuffled!(self, rdd.sort_by_desc / sort_by_desc_with(f)),
            "collect" => Ok(json!(chain!(fused, rdd.collect())?)),
            "count" => Ok(json!(chain!(fused, rdd.count())?)),
            "first" => Ok(json!(chain!(fused, rdd.first())?)),
            "take" => Ok(json!(chain!(fused, rdd.take(num()))?)),
            "top" => Ok(json!(chain!(fused, rdd.top(num()))?)),
            "takeOrdered" => Ok(json!(chain!(fused, rdd.take_ordered(num()))?)),
            "reduce" => Ok(json!(chain!(fused, rdd.reduce(merge))?)),
            "fold" => Ok(json!(chain!(fused, rdd.fold(step.arg("zero"), merge))?)),
            unknown => panic!("unknown operator {unknown}"),
        }
    }

    fn placed<K: Row>(&self) -> Result<Value> {
        let rdd = self.input::<(K, Any)>(&self.case.inputs[0], Self::step);
        partitions(chain!(self.fused, rdd.partition_by(self.partitions.unwrap())))
    }

    fn pairs<K: Row>(&self) -> Result<Value> {
        let (fused, Case { step, inputs, .. }) = (self.fused, self.case);
        let load = |input| self.input::<(K, Any)>(input, Self::pair_step);
        let (rdd, other) = (load(&inputs[0]), |index: usize| load(&inputs[index]));
        if let Some(rdd) = self.pair_step(&rdd, step) {
            return partitions(rdd);
        }
        let merger = |name: &'static str| move |a: Any, b: Any| a.merge(b, &step.arg::<String>(name));
        match &*step.op {
            "reduceByKey" => shuffled!(self, rdd.reduce_by_key / reduce_by_key_with(merger("f"))),
            "foldByKey" => shuffled!(self, rdd.fold_by_key / fold_by_key_with(step.arg("zero"), merger("f"))),
            "aggregateByKey" => {
                shuffled!(
                    self,
                    rdd.aggregate_by_key / aggregate_by_key_with(step.arg::<Any>("zero"), merger("f"), merger("g"))
                )
            }
            "groupByKey" => shuffled!(self, rdd.group_by_key / group_by_key_with()),
            "cogroup" if inputs.len() == 3 => shuffled!(self, rdd.cogroup3 / cogroup3_with(&other(1), &other(2))),
            "cogroup" => shuffled!(self, rdd.cogroup / cogroup_with(&other(1))),
            "join" => shuffled!(self, rdd.join / join_with(&other(1))),
            "leftOuterJoin" => shuffled!(self, rdd.left_outer_join / left_outer_join_with(&other(1))),
            "rightOuterJoin" => shuffled!(self, rdd.right_outer_join / right_outer_join_with(&other(1))),
            "fullOuterJoin" => shuffled!(self, rdd.full_outer_join / full_outer_join_with(&other(1))),
            "subtractByKey" => shuffled!(self, rdd.subtract_by_key / subtract_by_key_with(&other(1))),
            "countByKey" => Ok(json!(Vec::from_iter(chain!(fused, rdd.count_by_key())?))),
            "lookup" => Ok(json!(chain!(fused, rdd.lookup(&step.arg("key")))?)),
            _ => self.rows(load),
        }
    }

    fn doubles(&self) -> Result<Value> {
        let (step, input) = (&self.case.step, &self.case.inputs[0]);
        assert!(input.pre.is_empty(), "unknown step before {}", step.op);
        let floats = |values: &Value| -> Vec<f64> {
            let float = |value: &Value| value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap());
            values.as_array().unwrap().iter().map(float).collect()
        };
        let rdd = self.cx.parallelize_with(input.partitions as usize, floats(&input.data));
        match (&*step.op, step.args.get("buckets")) {
            ("histogram", Some(edges)) => Ok(json!(chain!(self.fused, rdd.histogram_between(&floats(edges)))?)),
            ("histogram", None) => {
                Ok(json!(chain!(self.fused, rdd.histogram(step.arg::<i64>("count").max(0) as usize))?))
            }
            ("stats", _) => {
                let stats = chain!(self.fused, rdd.stats())?;
                let show =
                    |x: f64| if x.is_finite() { json!(x) } else { json!(x.to_string().replace("inf", "Infinity")) };
                Ok(json!({
                    "count": stats.count, "mean": show(stats.mean), "sum": show(stats.sum),
                    "min": show(stats.min), "max": show(stats.max),
                    "variance": show(stats.variance()), "stdev": show(stats.stdev()),
                    "sampleVariance": show(stats.sample_variance()), "sampleStdev": show(stats.sample_stdev()),
                }))
            }
            (unknown, _) => panic!("unknown operator {unknown}"),
        }
    }

    fn text_file(&self) -> Result<Value> {
        assert_eq!(self.case.step.op, "textFile", "unknown operator");
        let (input, folder) = (&self.case.inputs[0], Folder::new());
        let hex = input.data.as_str().unwrap();
        let bytes: Vec<u8> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        // Spark replaces invalid UTF-8 without being asked.
        let lines = self
            .cx
            .text_file(self.cx.once(|| folder.write("input", bytes))?)
            .partitions(input.partitions as usize)
            .lossy();
        Ok(json!([if self.fused { pipeline!(lines.collect())? } else { lines.collect()? }]))
    }
}
