//! The tree of a row's columns, whose leaves hold the values of the page in hand.
//!
//! Parquet stores only leaves. Beside each value or null, a *definition level* says how many of the nodes above are
//! there, and a *repetition level* says which of the lists above has gone on to its next item. Every node is optional,
//! apart from the row itself and the keys of maps.

use std::borrow::Cow;

use serde::de::value::Error;
use serde::ser::Error as _;

use super::options::{ColumnOptions, Digits};
use crate::base::known::Kind;

/// Keeps the levels within a byte.
pub(super) const MAX_DEPTH: u8 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// There has been nothing but nulls.
    Unknown,
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Text,
    Bytes,
    Date,
    Time,
    LocalTimestamp,
    Instant,
    Decimal,
    Uuid,
    /// Has one child.
    List,
    /// Has a child for the keys, and one for the values.
    Map,
    Struct,
}

impl Shape {
    #[inline(always)]
    pub fn of_known(kind: Kind) -> Self {
        match kind {
            Kind::Date => Self::Date,
            Kind::Time => Self::Time,
            Kind::LocalTimestamp => Self::LocalTimestamp,
            Kind::Instant => Self::Instant,
            Kind::Decimal => Self::Decimal,
            Kind::Uuid => Self::Uuid,
        }
    }
}

/// What a leaf has been given since its last page ended.
#[derive(Clone, Default)]
pub(super) struct Page {
    pub definitions: Vec<u8>,
    /// Empty unless the leaf is inside a list or a map.
    pub repetitions: Vec<u8>,
    /// In Parquet's plain encoding, but for a `bool`, which has a byte.
    pub values: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub name: Cow<'static, str>,
    /// The names of the fields that lead here, with points between them.
    pub path: String,
    pub shape: Shape,
    /// Only for a decimal.
    pub digits: Digits,
    /// The definition level of a value, and the number of lists and maps above it.
    pub definition: u8,
    pub repetition: u8,
    pub is_required: bool,
    pub children: Vec<Node>,
    /// Used while there are no children.
    pub page: Page,
    /// For a struct, how many it has been given. For a field, the number of the last of those that had it.
    pub structs: u64,
    pub last_struct: u64,
    /// The field has been left out of a struct.
    pub was_absent: bool,
    pub is_option: bool,
}

impl Node {
    pub fn root() -> Self {
        Self { shape: Shape::Struct, is_required: true, ..Self::new("schema".into(), String::new(), 0, 0) }
    }

    fn new(name: Cow<'static, str>, path: String, definition: u8, repetition: u8) -> Self {
        Self {
            name,
            path,
            shape: Shape::Unknown,
            digits: Digits::OF_DECIMALS,
            definition,
            repetition,
            is_required: false,
            children: Vec::new(),
            page: Page::default(),
            structs: 0,
            last_struct: 0,
            was_absent: false,
            is_option: false,
        }
    }

    #[cold]
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        match self.path.as_str() {
            "" => Error::custom(format_args!("a row {problem}")),
            path => Error::custom(format_args!("the field `{path}` {problem}")),
        }
    }

    /// Gives a shape to a node that has none.
    pub fn settle(&mut self, shape: Shape, options: &ColumnOptions) -> Result<(), Error> {
        let mut item = |name: &'static str, is_required: bool| {
            let definition = self.definition + 1 + u8::from(!is_required);
            let item = Self::new(name.into(), self.path.clone(), definition, self.repetition + 1);
            self.adopt(Self { is_required, ..item })
        };
        match shape {
            Shape::List => item("element", false)?,
            Shape::Map => item("key", true).and_then(|()| item("value", false))?,
            _ => self.digits = options.digits_of(&self.path).unwrap_or(self.digits),
        }
        self.shape = shape;
        Ok(())
    }

    /// Adds a field to a struct.
    pub fn add_field(&mut self, name: Cow<'static, str>) -> Result<(), Error> {
        let path = if self.path.is_empty() { name.to_string() } else { format!("{}.{name}", self.path) };
        self.adopt(Self { was_absent: self.structs > 1, ..Self::new(name, path, self.definition + 1, self.repetition) })
    }

    /// Adds `child`, with a null for each value that this node has had.
    fn adopt(&mut self, mut child: Self) -> Result<(), Error> {
        if child.definition > MAX_DEPTH {
            return Err(self.error("is nested too deeply for Parquet"));
        }
        let mut leaf = &*self;
        while let Some(first) = leaf.children.first() {
            leaf = first;
        }
        let Page { definitions, repetitions, .. } = &leaf.page;
        for (index, definition) in definitions.iter().enumerate() {
            let repetition = repetitions.get(index).copied().unwrap_or(0);
            if repetition <= self.repetition {
                child.push_levels(self.definition.min(*definition), repetition);
            }
        }
        // The struct in hand will give the new field a value of its own.
        if self.children.first().is_some_and(|first| self.shape == Shape::Struct && first.last_struct == self.structs) {
            child.page.definitions.pop();
            child.page.repetitions.pop();
        }
        self.page = Page::default();
        self.children.push(child);
        Ok(())
    }

    #[inline(always)]
    pub fn push_levels(&mut self, definition: u8, repetition: u8) {
        self.page.definitions.push(definition);
        if self.repetition > 0 {
            self.page.repetitions.push(repetition);
        }
    }

    /// Gives each leaf at or below this node a null, where only the nodes up to `definition` are there.
    #[inline]
    pub fn push_null(&mut self, definition: u8, repetition: u8) {
        if self.children.is_empty() {
            return self.push_levels(definition, repetition);
        }
        self.children.iter_mut().for_each(|child| child.push_null(definition, repetition));
    }

    /// This node and all below it, in the order of the file's columns.
    pub fn descendants(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::descendants)).collect()
    }

    pub fn leaves(&mut self) -> Vec<&mut Self> {
        if self.children.is_empty() { vec![self] } else { self.children.iter_mut().flat_map(Self::leaves).collect() }
    }
}

impl Page {
    pub fn clear(&mut self) {
        for buffer in [&mut self.definitions, &mut self.repetitions, &mut self.values] {
            // The room that one long page has needed is not kept for ever.
            let len = buffer.len();
            buffer.clear();
            buffer.shrink_to(2 * len);
        }
    }
}
