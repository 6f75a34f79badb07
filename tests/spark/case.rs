//! A case as it stands in the file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Deserialize)]
pub struct Case {
    pub id: String,
    #[serde(flatten)]
    pub step: Step,
    pub inputs: Vec<Input>,
    pub compare: String,
    pub expected: Value,
}

#[derive(Deserialize)]
pub struct Step {
    pub op: String,
    pub args: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct Input {
    #[serde(rename = "type")]
    pub rows: String,
    pub data: Value,
    pub partitions: i64,
    #[serde(default)]
    pub pre: Vec<Step>,
}

impl Step {
    pub fn arg<T: serde::de::DeserializeOwned>(&self, name: &str) -> T {
        T::deserialize(&self.args[name]).unwrap()
    }

    /// `n`. A negative count cannot be written in Rust, so it stands as zero, which is as bad.
    pub fn count(&self) -> Option<usize> {
        self.args.get("n").map(|n| n.as_u64().unwrap_or(0) as usize)
    }

    pub fn seed(&self) -> u64 {
        self.arg::<i64>("seed") as u64
    }
}

/// A row or key of any of the cases' types, for where its Rust type makes no difference.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Any {
    Null,
    Bool(bool),
    Int(i64),
    Text(String),
    List(Vec<Any>),
}

impl Any {
    pub fn of(value: &impl Serialize) -> Self {
        serde_json::from_value(serde_json::to_value(value).unwrap()).unwrap()
    }

    pub fn to<T: serde::de::DeserializeOwned>(&self) -> T {
        serde_json::from_value(serde_json::to_value(self).unwrap()).unwrap()
    }

    pub fn int(&self) -> i64 {
        self.to()
    }

    pub fn items(self) -> Vec<Self> {
        self.to()
    }

    /// Applies the closure of one parameter that has this name.
    pub fn apply(self, name: &str) -> Self {
        match name {
            "identity" => self,
            "plus1" => Self::Int(self.int() + 1),
            "times2" => Self::Int(self.int() * 2),
            "mod3" => Self::Int(self.int() % 3),
            "second" => self.items().swap_remove(1),
            "is_even" => Self::Bool(self.int() % 2 == 0),
            "gt20" => Self::Bool(self.int() > 20),
            "repeat_mod3" => Self::List(vec![self.clone(); (self.int() % 3).unsigned_abs() as usize]),
            "each_times2" => Self::List(self.items().into_iter().map(|item| item.apply("times2")).collect()),
            _ => panic!("unknown closure {name}"),
        }
    }

    /// Applies the closure of two parameters that has this name.
    pub fn merge(self, other: Self, name: &str) -> Self {
        match name {
            "add" => Self::Int(self.int() + other.int()),
            "max" => self.max(other),
            _ => panic!("unknown closure {name}"),
        }
    }
}

/// The key of a pair type, such as `(Int,String)` in `((Int,String),Int)`.
///
/// # Panics
/// If the type is made of anything unknown.
pub fn key_type(rows: &str) -> Option<&str> {
    const KNOWN: [&str; 10] = ["", "Int", "Long", "String", "Boolean", "Char", "Double", "File", "Option", "List"];
    assert!(rows.split(['(', ')', '[', ']', ',']).all(|word| KNOWN.contains(&word)), "unknown type {rows}");
    let mut depth = 0;
    let inside = rows.strip_prefix('(')?;
    let comma = inside.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    })?;
    Some(&inside[..comma])
}
