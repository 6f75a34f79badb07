//! Actions that write the rows to files.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::sync::Mutex;

#[cfg(feature = "parquet")]
use serde::Deserialize;
use serde::Serialize;

use crate::base::{Result, lock};
use crate::fusion::{Loop, Push, Replay, Sink};
use crate::io::{
    CsvRows, EncodedRows, Encodes, Encoding, For, JsonRows, Output, Part, Staging, TableFormat, TableWriter, TextRows,
};
#[cfg(feature = "parquet")]
use crate::io::{ParquetPart, ParquetSave};
use crate::rdd::Rdd;
use crate::schedule::Task;

impl<'a, T: 'a> Rdd<'a, T> {
    /// Writes each row as a line. A row with a line break in it is an error.
    ///
    /// A bare path is [`Output::dir`]. Nothing appears at the target until all is written.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// cx.range(0..3).save_as_text_file(dir.join("numbers"))?;
    /// assert_eq!(cx.text_file(dir.join("numbers")).collect()?, ["0", "1", "2"]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "saveAsTextFile")]
    pub fn save_as_text_file(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Display,
    {
        self.to("save_as_text_file").save_as_text_file(output)
    }

    /// Writes each row as a line of JSON. A float that is infinite or NaN is an error.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// cx.parallelize([(1, 'a')]).save_as_json_lines(Output::file(dir.join("rows.jsonl")))?;
    /// assert_eq!(std::fs::read_to_string(dir.join("rows.jsonl"))?, "[1,\"a\"]\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn save_as_json_lines(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Serialize,
    {
        self.to("save_as_json_lines").save_as_json_lines(output)
    }

    /// Writes flat structs or tuples as a folder of CSV parts, exactly, for programs to read.
    ///
    /// Each part has a header if the rows are structs. `None` is an empty field, and `Some("")` is `""`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// cx.parallelize([(1, Some('a')), (2, None)]).save_as_csv(dir.join("rows"))?;
    /// assert_eq!(cx.text_file(dir.join("rows")).collect()?, ["1,a", "2,"]);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn save_as_csv(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Serialize,
    {
        self.to("save_as_csv").save_as_csv(output)
    }

    /// Writes one CSV file, for the reader that is named. A bare path is [`Output::file`].
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// cx.parallelize([("=1+1", -2)]).save_as_csv_file(dir.join("sheet.csv"), For::Spreadsheets)?;
    /// assert_eq!(std::fs::read_to_string(dir.join("sheet.csv"))?, "\u{feff}'=1+1,-2\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn save_as_csv_file(&self, output: impl Into<Output>, reader: For) -> Result<()>
    where
        T: Serialize,
    {
        self.to("save_as_csv_file").save_as_csv_file(output, reader)
    }

    /// Writes structs as Parquet, with a column for each field. Needs the feature `parquet`.
    ///
    /// The columns are what `Serialize` writes. Dates, times, decimals and UUIDs get Parquet's own types, with their
    /// crate's feature; see [`Output::decimal`]. Pages are compressed with Snappy unless the output asks for another codec.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// struct Point { x: f64, y: f64 }
    /// cx.parallelize([Point { x: 1.0, y: 2.0 }]).save_as_parquet(dir.join("points"))?;
    /// assert_eq!(cx.parquet_file::<Point>(dir.join("points")).first()?.y, 2.0);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[cfg(feature = "parquet")]
    #[track_caller]
    pub fn save_as_parquet(&self, output: impl Into<Output>) -> Result<()>
    where
        T: Serialize + Deserialize<'static>,
    {
        self.to("save_as_parquet").save_as_parquet(output)
    }
}

#[cfg(feature = "parquet")]
impl<T: Serialize + Deserialize<'static>> Loop<'_, T, Saving<ParquetSave>> {
    pub fn save_as_parquet(self, output: impl Into<Output>) -> Result<()> {
        let output = output.into();
        let save = ParquetSave::new::<T>(&output).map_err(|error| error.at(self.site))?;
        self.save(output, "parquet", &save, &|staging, footers| save.commit(staging, footers))
    }
}

#[cfg(feature = "parquet")]
impl Sink for ParquetPart {
    type Recording = crate::fusion::Unrecorded;
}

#[cfg(feature = "parquet")]
impl Replay for ParquetPart {}

#[cfg(feature = "parquet")]
impl<Sh, R: Serialize> Push<Sh, R> for ParquetPart {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.add(&row)
    }
}

impl<T> Loop<'_, T, Part<TextRows>> {
    pub fn save_as_text_file(self, output: impl Into<Output>) -> Result<()> {
        Staging::save(&self.plan.runtime, self.site, output.into(), TextRows::EXTENSION, &|job, staging| {
            let start = |task: &_, partition| Part::new(&staging.for_task(task), partition, TextRows);
            let preambles = job.gather(self.stage(job, start, |part, _| part.finish())?)?;
            staging.conclude(job, || Part::commit(staging, &preambles, &TextRows))
        })
    }
}

impl<T> Loop<'_, T, Saving<JsonRows>> {
    pub fn save_as_json_lines(self, output: impl Into<Output>) -> Result<()> {
        self.save(output.into(), JsonRows::EXTENSION, &JsonRows, &|staging, all| Part::commit(staging, all, &JsonRows))
    }
}

impl<T> Loop<'_, T, Saving<CsvRows>> {
    pub fn save_as_csv(self, output: impl Into<Output>) -> Result<()> {
        let output = output.into();
        if output.is_file() {
            let message = "a spreadsheet may open one CSV file, so use `save_as_csv_file`, and say what it is for";
            return Err(crate::base::Error::usage(message).at(self.site));
        }
        self.save_as_csv_file(output.or_dir(), For::Programs)
    }

    pub fn save_as_csv_file(self, output: impl Into<Output>, reader: For) -> Result<()> {
        let rows = CsvRows::new(reader);
        self.save(output.into().or_file(), CsvRows::EXTENSION, &rows, &|staging, all| Part::commit(staging, all, &rows))
    }
}

/// Takes what each task's one part has returned.
type CommitParts<'c> = &'c (dyn Fn(&Staging, &[Option<Vec<u8>>]) -> Result<()> + Sync);

impl<T, F: TableFormat<File: Replay> + Clone + Sync> Loop<'_, T, Saving<F>> {
    fn save(&self, output: Output, extension: &str, format: &F, commit_parts: CommitParts<'_>) -> Result<()> {
        let (is_table, may_retry) = (output.is_table(), self.plan.runtime.settings.retries > 0);
        Staging::save(&self.plan.runtime, self.site, output, extension, &|job, staging| {
            let attempted = Mutex::new(HashSet::new());
            let start = |task: &Task, partition| {
                let staging = &staging.for_task(task);
                if !is_table {
                    return format.create(staging, partition).map(Saving::Part);
                }
                if may_retry && !lock(&attempted).insert(partition) {
                    staging.clear_partition(partition)?;
                }
                Ok(Saving::Table(Box::new(TableWriter::new(task, staging, partition, format.clone()))))
            };
            let finish = |sink, task: &Task| match sink {
                Saving::Part(part) => F::finish(part).map(|columns| (columns, BTreeSet::new())),
                Saving::Table(table) => table.finish(task),
            };
            let (columns, typed): (Vec<_>, _) = job.gather(self.stage(job, start, finish)?)?.into_iter().unzip();
            staging.conclude(job, || {
                if is_table {
                    TableWriter::<F>::commit(staging, &columns, typed)
                } else {
                    commit_parts(staging, &columns)
                }
            })
        })
    }
}

/// A task's one part, or its several files.
pub enum Saving<F: TableFormat> {
    Part(F::File),
    Table(Box<TableWriter<F>>),
}

impl<F: TableFormat<File: Sink>> Sink for Saving<F> {
    type Recording = <F::File as Sink>::Recording;

    #[inline(always)]
    fn takes_recordings(&self) -> bool {
        matches!(self, Self::Part(part) if part.takes_recordings())
    }
}

impl<F: TableFormat<File: Replay>> Replay for Saving<F> {
    fn blank(&self) -> Option<Self::Recording> {
        if let Self::Part(part) = self { part.blank() } else { None }
    }

    fn replay(&mut self, rows: Self::Recording) -> Result<()> {
        if let Self::Part(part) = self {
            part.replay(rows)
        } else {
            unreachable!("a table has given no blank recording")
        }
    }
}

impl<Sh, R: Serialize, F: TableFormat<File: Push<Sh, R>>> Push<Sh, R> for Saving<F> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        match self {
            Self::Part(part) => part.push(row),
            Self::Table(table) => table.add(&row),
        }
    }

    fn record(rows: &mut Self::Recording, row: R) -> Result<()> {
        F::File::record(rows, row)
    }
}

impl<E: Encoding> Sink for Part<E> {
    type Recording = EncodedRows<E>;
}

impl<E: Encoding> Replay for Part<E> {
    fn blank(&self) -> Option<EncodedRows<E>> {
        self.later_rows()
    }

    fn replay(&mut self, rows: EncodedRows<E>) -> Result<()> {
        self.append(&rows)
    }
}

impl<Sh, R, E: Encodes<R>> Push<Sh, R> for Part<E> {
    #[inline(always)]
    fn push(&mut self, row: R) -> Result<()> {
        self.add(&row)
    }

    fn record(rows: &mut EncodedRows<E>, row: R) -> Result<()> {
        rows.add(&row)
    }
}
