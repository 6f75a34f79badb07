//! The error of the deserializers that read records.

use std::fmt;

use serde::de;

/// Why a record is not a row.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    problem: String,
    column: Option<usize>,
    /// The field is blank, and its type is an `Option` of something that cannot be.
    in_option: bool,
    missing_field: Option<&'static str>,
}

impl Fault {
    #[cold]
    pub fn null() -> Self {
        de::Error::custom("it is null; make the field an `Option`")
    }

    /// For a struct that has taken fewer values than it has columns.
    #[cold]
    pub fn name_and_alias() -> Self {
        de::Error::custom("a field has a column under its name, and another under an alias")
    }

    pub fn column(&self) -> Option<usize> {
        self.0.column
    }

    pub fn name_of_missing_field(&self) -> Option<&'static str> {
        self.0.missing_field
    }

    pub fn is_in_option(&self) -> bool {
        self.0.in_option
    }

    #[cold]
    pub fn in_column(mut self, column: usize) -> Self {
        self.0.column = Some(column);
        self
    }

    pub fn in_option(mut self, is_blank: bool) -> Self {
        self.0.in_option = is_blank;
        self
    }

    /// Names the field, for a format whose fields may be nested.
    #[cfg(feature = "parquet")]
    #[cold]
    pub fn in_field(mut self, name: &str) -> Self {
        self.0.problem = format!("in `{name}`: {}", self.0.problem);
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.problem)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    #[cold]
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self(Box::new(Details { problem: problem.to_string(), column: None, in_option: false, missing_field: None }))
    }

    fn missing_field(name: &'static str) -> Self {
        let mut fault = Self::custom(format_args!("the file has no column for the field `{name}`"));
        fault.0.missing_field = Some(name);
        fault
    }
}
