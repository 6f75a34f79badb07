//! RDDs that read files, and their options.

use std::ops::{Deref, RangeBounds};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Rdd;
use crate::base::{Result, Site};
use crate::context::RddContext;
use crate::fusion::shape::Own;
use crate::fusion::{Feed, Out, Sink, Source, Steps, in_turn};
use crate::io::{
    Columnar, CsvReader, Format, Inputs, JsonFileReader, JsonLinesReader, Lend, LentRow, Limit, Lines, Options,
    OwnedRow, Paths, RecordReader, Records, RowType, Strict, Textual, WholeBinary, WholeText, WithOrigin, Within,
};
use crate::plan::{Layout, Partitioning, Pin, Plan};

/// The lines of text files. See [`RddContext::text_file`].
pub type TextFile = FileSource<Lines>;

/// The format of CSV whose rows are `T`s.
pub type Csv<T> = Records<CsvReader, OwnedRow<T>>;

/// The format of JSON Lines whose rows are `T`s.
pub type JsonLines<T> = Records<JsonLinesReader, OwnedRow<T>>;

/// The format of JSON in any layout whose rows are `T`s.
pub type Json<T> = Records<JsonFileReader, OwnedRow<T>>;

/// The format of Parquet whose rows are `T`s.
#[cfg(feature = "parquet")]
pub type Parquet<T> = Records<crate::io::ParquetReader, OwnedRow<T>>;

/// What [`RddContext::csv_file`] returns.
pub type CsvFile<T> = FileSource<Strict<Csv<T>>>;

/// What [`RddContext::json_lines`] returns.
pub type JsonLinesFile<T> = FileSource<Strict<JsonLines<T>>>;

/// What [`RddContext::json_file`] returns.
pub type JsonFile<T> = FileSource<Strict<Json<T>>>;

/// What [`RddContext::parquet_file`] returns.
#[cfg(feature = "parquet")]
pub type ParquetFile<T> = FileSource<Strict<Parquet<T>>>;

impl RddContext {
    /// The lines of files, in order, without their ends: LF, CRLF or CR.
    ///
    /// Large plain files are split among the partitions, and small ones are packed together. Gzip,
    /// zstd and a byte order mark are recognised. Text that is not valid UTF-8 is an error, unless
    /// [`lossy`](FileSource::lossy) or [`encoding`](FileSource::encoding) is asked. In `pipeline!`,
    /// each line is lent as a `&str`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), "one\r\ntwo")?;
    /// assert_eq!(cx.text_file(dir.join("*.txt")).collect()?, ["one", "two"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    #[doc(alias = "textFile")]
    pub fn text_file(&self, paths: impl Into<Paths>) -> TextFile {
        self.files("text_file", paths.into(), Lines)
    }

    /// The records of CSV files, as `T`s.
    ///
    /// The header is found by `T`'s field names, in any letter case and order, below any title. It
    /// also settles the separator: a comma, semicolon, tab or `|`. Other columns are passed over.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// #[derive(serde::Deserialize)]
    /// struct Sale { item: String, price: Option<f64> }
    /// std::fs::write(dir.join("sales.csv"), "Sales in May\nPrice;Item\n1,5;tea\nNA;milk\n")?;
    /// let sales = cx.csv_file::<Sale>(dir.join("sales.csv")).null("NA");
    /// assert_eq!(sales.map(|sale| (sale.item.len(), sale.price)).collect()?, [(3, Some(1.5)), (4, None)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn csv_file<T: DeserializeOwned + 'static>(&self, paths: impl Into<Paths>) -> CsvFile<T> {
        self.files(CsvReader::OPERATOR, paths.into(), Strict::default())
    }

    /// The JSON value on each line of files, as a `T`. Blank lines are passed over.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("rows.jsonl"), "[1, 2]\n\n[3]\n")?;
    /// assert_eq!(cx.json_lines::<Vec<u8>>(dir).collect()?, [vec![1, 2], vec![3]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn json_lines<T: DeserializeOwned + 'static>(&self, paths: impl Into<Paths>) -> JsonLinesFile<T> {
        self.files(JsonLinesReader::OPERATOR, paths.into(), Strict::default())
    }

    /// The items of files that are JSON arrays, as `T`s, or the values of files that have several in any layout.
    ///
    /// One task reads each file, and holds one row at a time. [`json_lines`](Self::json_lines) can split its files.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// #[derive(serde::Deserialize)]
    /// struct Sale { price: u32 }
    /// std::fs::write(dir.join("sales.json"), "[\n  {\"price\": 2},\n  {\"price\": 3}\n]")?;
    /// assert_eq!(cx.json_file::<Sale>(dir).map(|sale| sale.price).sum()?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn json_file<T: DeserializeOwned + 'static>(&self, paths: impl Into<Paths>) -> JsonFile<T> {
        self.files(JsonFileReader::OPERATOR, paths.into(), Strict::default())
    }

    /// The rows of Parquet files, as `T`s. Needs the feature `parquet`.
    ///
    /// Only the columns that `T` has are read, and files are split by row group.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// struct Point { x: f64, y: f64 }
    /// #[derive(serde::Deserialize)]
    /// struct Height { y: f64 }
    /// cx.parallelize([Point { x: 1.0, y: 2.0 }]).save_as_parquet(dir.join("points"))?;
    /// assert_eq!(cx.parquet_file::<Height>(dir.join("points")).map(|row| row.y).sum()?, 2.0);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[cfg(feature = "parquet")]
    #[track_caller]
    pub fn parquet_file<T: DeserializeOwned + 'static>(&self, paths: impl Into<Paths>) -> ParquetFile<T> {
        self.files(crate::io::ParquetReader::OPERATOR, paths.into(), Strict::default())
    }

    /// The path and the text of each file, decoded as by [`text_file`](Self::text_file).
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), "one\ntwo")?;
    /// assert_eq!(cx.whole_text_files(dir).values().collect()?, ["one\ntwo"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    #[doc(alias = "wholeTextFiles")]
    pub fn whole_text_files(&self, paths: impl Into<Paths>) -> FileSource<WithOrigin<WholeText>> {
        self.files("whole_text_files", paths.into(), WithOrigin(WholeText))
    }

    /// The path and the bytes of each file, unpacked if its name ends in `.gz` or `.zst`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.bin"), [0xff, 0])?;
    /// assert_eq!(cx.binary_files(dir).values().collect()?, [[0xff, 0]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    #[doc(alias = "binaryFiles")]
    pub fn binary_files(&self, paths: impl Into<Paths>) -> FileSource<WithOrigin<WholeBinary>> {
        self.files("binary_files", paths.into(), WithOrigin(WholeBinary))
    }

    /// What `pipeline!` calls for a source whose rows borrow.
    #[doc(hidden)]
    #[track_caller]
    pub fn lent_records<Reader: RecordReader, F: for<'r> Lend<'r> + ?Sized + 'static>(
        &self,
        paths: impl Into<Paths>,
    ) -> FileSource<Strict<Records<Reader, LentRow<F>>>> {
        self.files(Reader::OPERATOR, paths.into(), Strict::default())
    }

    #[track_caller]
    fn files<F: Format>(&self, operator: &'static str, paths: Paths, format: F) -> FileSource<F> {
        let (site, inputs) = (Site::caller(operator), Arc::new(Inputs::new(paths)));
        FileSource::new(
            self,
            Files { site, inputs, partitions: self.partitions(), options: Options::default(), format },
        )
    }
}

/// An RDD that reads files, with options for how. It derefs to [`Rdd`], and converts into one.
///
/// Each action lists the files anew, and reads them as they were then. One that changes meanwhile is an
/// error.
#[must_use = "an RDD is lazy: nothing runs until an action such as `collect`, `count` or `for_each`"]
pub struct FileSource<F: Format> {
    files: Files<F>,
    rdd: Rdd<'static, F::Owned>,
}

impl<F: Format> FileSource<F> {
    /// Cuts the files into this many partitions, instead of the context's number.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// assert_eq!(cx.text_file(dir).partitions(7).num_partitions()?, 7);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    pub fn partitions(mut self, partitions: usize) -> Self {
        self.files.partitions = partitions;
        self.with_options(|_| ())
    }

    /// Sets the most bytes that a line, record or whole file may have. Unless set, it is 64 MiB.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), "too long")?;
    /// assert!(cx.text_file(dir).record_limit(3).count().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn record_limit(self, bytes: usize) -> Self {
        self.with_options(|options| options.record_limit = bytes)
    }

    /// Makes each row a pair of its file's path and itself.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), "one")?;
    /// let (path, line) = cx.text_file(dir).with_origin().first()?;
    /// assert!(path.ends_with("a.txt") && line == "one");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_origin(self) -> FileSource<WithOrigin<F>> {
        self.with_format(WithOrigin)
    }

    /// Reads only the files whose path `keeps` returns true for. It may be repeated.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), "one")?;
    /// std::fs::write(dir.join("a.bak"), "two")?;
    /// assert_eq!(cx.text_file(dir).filter_files(|path| !path.ends_with("a.bak")).collect()?, ["one"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn filter_files(mut self, keeps: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        self.files.inputs = Arc::new(self.files.inputs.narrowed(None, Some(Arc::new(keeps))));
        self.with_options(|_| ())
    }

    /// Where a loop that is written in `pipeline!` starts.
    #[doc(hidden)]
    pub fn pipeline_source<'a>(&self) -> Feed<'a, Files<F>> {
        Feed { plan: self.rdd.plan.clone(), source: self.files.clone() }
    }

    fn new(cx: &RddContext, files: Files<F>) -> Self {
        let (checked, inputs, site) = (files.clone(), files.inputs.clone(), files.site);
        let plan = Plan::new(&cx.runtime, &[site], &[], move |_| {
            checked.options.check()?;
            checked.inputs.check(F::ACCESS)?;
            Layout::new(checked.partitions)
        });
        let plan = plan.passing_over(inputs.passed_over.clone());
        let plan = plan.pinning(Pin::Files(Box::new(move |job| inputs.pin(job, site, F::ACCESS)))).divisible_if(true);
        let feed = Feed { plan: plan.into(), source: files.clone() };
        let steps = Steps::of(&[], Partitioning::Lost);
        Self { files, rdd: feed.rows(steps, |(), rows, out| rows.each(out, |row, out| out.push(Own, F::own(row)))) }
    }

    pub(super) fn with_options(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.files.options);
        self.with_format(|format| format)
    }

    fn with_format<G: Format>(self, change: impl FnOnce(F) -> G) -> FileSource<G> {
        let Files { site, inputs, partitions, options, format } = self.files;
        FileSource::new(self.rdd.context(), Files { site, inputs, partitions, options, format: change(format) })
    }
}

impl<F: Format + Columnar> FileSource<F> {
    /// Keeps the rows whose `column` lies in `range`. It may be repeated, and the rows' type need not have the column.
    ///
    /// Folders like `year=2024` that are outside the range are not listed, and Parquet's row groups and pages that
    /// are outside it are not read. A null is in no range. A value that cannot be read as the range's type is a bad record.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// #[derive(serde::Deserialize)]
    /// struct Sale { item: String }
    /// std::fs::write(dir.join("sales.csv"), "item,year\ntea,2023\nmilk,2024\n")?;
    /// assert_eq!(cx.csv_file::<Sale>(dir).within("year", 2024..).map(|sale| sale.item).collect()?, ["milk"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn within<L: Limit>(mut self, column: &str, range: impl RangeBounds<L>) -> Self {
        let within = Within::new(column, range);
        self.files.inputs = Arc::new(self.files.inputs.narrowed(Some(within.clone()), None));
        self.with_options(|options| options.ranges.push(within))
    }
}

impl<F: Format + Textual> FileSource<F> {
    /// Replaces bytes that are not valid text with `U+FFFD`, instead of failing.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), b"caf\xe9")?;
    /// assert_eq!(cx.text_file(dir).lossy().first()?, "caf\u{fffd}");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lossy(self) -> Self {
        self.with_options(|options| options.lossy = true)
    }

    /// Reads files without a byte order mark in the encoding that has this WHATWG label, such as
    /// `"windows-1252"` or `"shift_jis"`. Such files are not split.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.txt"), b"caf\xe9")?;
    /// assert_eq!(cx.text_file(dir).encoding("latin1").first()?, "café");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn encoding(self, label: &str) -> Self {
        self.with_options(|options| options.encoding = Some(label.to_owned()))
    }
}

#[cfg(any(feature = "chrono", feature = "jiff"))]
impl<F: Format + crate::io::Dated> FileSource<F> {
    /// Names a form of dates or times, in the `strftime` syntax of [`chrono::format::strftime`]. Call it again to add
    /// another. A timestamp may have its time after a date of this form. Needs the feature `chrono` or `jiff`.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "day\n05/03/2024")?;
    /// let days = cx.csv_file::<chrono::NaiveDate>(dir).date_format("%d/%m/%Y");
    /// # #[cfg(feature = "chrono")]
    /// assert_eq!(days.first()?.to_string(), "2024-03-05");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn date_format(self, format: &str) -> Self {
        self.with_options(|options| options.date_formats.0.push(format.to_owned()))
    }
}

impl<Reader: RecordReader, R: RowType> FileSource<Strict<Records<Reader, R>>> {
    /// Makes each row a `Result`, with a [`BadRecord`](crate::BadRecord) for a record that cannot be
    /// read as a `T`. A file that cannot be read or cut into records still fails the job.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.jsonl"), "1\noops\n3")?;
    /// let rows = cx.json_lines::<u8>(dir).results();
    /// assert_eq!(rows.filter_map(Result::ok).collect()?, [1, 3]);
    /// assert_eq!(rows.filter_map(Result::err).first()?.line, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn results(self) -> FileSource<Records<Reader, R>> {
        self.with_format(|strict| strict.0)
    }
}

impl<Reader: RecordReader, R: RowType> FileSource<WithOrigin<Strict<Records<Reader, R>>>> {
    /// Makes the second part of each row a `Result`, as `results` does for a source without origins.
    pub fn results(self) -> FileSource<WithOrigin<Records<Reader, R>>> {
        self.with_format(|WithOrigin(strict)| WithOrigin(strict.0))
    }
}

impl<F: Format> Deref for FileSource<F> {
    type Target = Rdd<'static, F::Owned>;

    fn deref(&self) -> &Self::Target {
        &self.rdd
    }
}

impl<F: Format> From<FileSource<F>> for Rdd<'_, F::Owned> {
    fn from(source: FileSource<F>) -> Self {
        source.rdd
    }
}

impl<F: Format> Clone for FileSource<F> {
    fn clone(&self) -> Self {
        Self { files: self.files.clone(), rdd: self.rdd.clone() }
    }
}

impl<F: Format> std::fmt::Debug for FileSource<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.rdd.fmt(f)
    }
}

#[derive(Clone)]
pub struct Files<F> {
    site: Site,
    inputs: Arc<Inputs>,
    partitions: usize,
    options: Options,
    format: F,
}

impl<F: Format> Source for Files<F> {
    type Row<'r> = F::Row<'r>;

    #[inline(always)]
    fn each<'t, T, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, T, S>,
        mut body: impl FnMut(F::Row<'_>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let guard = out.task.guard(&self.site);
        self.inputs.each_piece(out.task, (partition, self.partitions), (F::ACCESS, &self.options), &mut |piece| {
            self.format.read(
                piece,
                &self.options,
                out,
                #[inline(always)]
                |_, row, out| in_turn(row, out, &mut body),
            )
        })?;
        guard.done();
        Ok(())
    }
}
