//! The options of a source that reads CSV.

use super::FileSource;
use crate::io::{DecimalMark, Format, Tabular};

impl<F: Format + Tabular> FileSource<F> {
    /// Reads `text` as `None`, as an empty field is. Call it again to add another.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1,NA")?;
    /// assert_eq!(cx.csv_file::<(u8, Option<u8>)>(dir).no_header().null("NA").first()?, (1, None));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn null(self, text: &str) -> Self {
        self.with_options(|options| options.csv.nulls.push(text.to_owned()))
    }

    /// Names the ASCII character between fields, which is otherwise found from the header.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1:2")?;
    /// assert_eq!(cx.csv_file::<(u8, u8)>(dir).no_header().delimiter(b':').first()?, (1, 2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn delimiter(self, delimiter: u8) -> Self {
        self.with_options(|options| options.csv.delimiter = Some(delimiter))
    }

    /// Takes the first line for a record too. Columns fill the fields of `T` in order.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1,2\n3,4")?;
    /// assert_eq!(cx.csv_file::<(u8, u8)>(dir).no_header().count()?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn no_header(self) -> Self {
        self.with_options(|options| options.csv.header = Some(false))
    }

    /// Says that the first record is a header, where that is in doubt for rows without field names.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "2025,2026\n3,4")?;
    /// assert_eq!(cx.csv_file::<(u16, u16)>(dir).header().collect()?, [(3, 4)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn header(self) -> Self {
        self.with_options(|options| options.csv.header = Some(true))
    }

    /// Says that a comma in a number is its decimal mark, and a point marks thousands. Without this, `1,5` is read so, but
    /// `1,500` is an error, since it could also be fifteen hundred.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1,500;2")?;
    /// let rows = cx.csv_file::<(f64, u8)>(dir).no_header().delimiter(b';').decimal_comma();
    /// assert_eq!(rows.first()?, (1.5, 2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn decimal_comma(self) -> Self {
        self.with_options(|options| options.csv.decimal_mark = DecimalMark::Comma)
    }

    /// Says that a point in a number is its decimal mark, and a comma marks thousands. Without this, `1,234.50`
    /// is read so, but `1,500` is an error, and so is `3.000` for an integer.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1,500;3.000")?;
    /// let rows = cx.csv_file::<(f64, u8)>(dir).no_header().delimiter(b';').decimal_point();
    /// assert_eq!(rows.first()?, (1500.0, 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn decimal_point(self) -> Self {
        self.with_options(|options| options.csv.decimal_mark = DecimalMark::Point)
    }

    /// Says that `"` is only text, as in many files with tabs. Every line is then a record.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1\t\"Blue\" Tales")?;
    /// let rows = cx.csv_file::<(u8, String)>(dir).no_header().no_quotes();
    /// assert_eq!(rows.first()?.1, "\"Blue\" Tales");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn no_quotes(self) -> Self {
        self.with_options(|options| options.csv.quotes = Some(false))
    }

    /// Says that `"` quotes a field, where that is in doubt: in a file with tabs, if each line of a
    /// quoted field could be a record.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1\t\"a\n2\tb\"")?;
    /// let rows = cx.csv_file::<(u8, String)>(dir).no_header().quotes();
    /// assert_eq!(rows.first()?.1, "a\n2\tb");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn quotes(self) -> Self {
        self.with_options(|options| options.csv.quotes = Some(true))
    }

    /// Names a byte that makes the next one text inside quotes. Spark writes a backslash.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), r#"1,"say \"hi\"""#)?;
    /// let rows = cx.csv_file::<(u8, String)>(dir).no_header().escape(b'\\');
    /// assert_eq!(rows.first()?.1, "say \"hi\"");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn escape(self, escape: u8) -> Self {
        self.with_options(|options| options.csv.escape = Some(escape))
    }

    /// Passes over each line that starts with `mark`, outside quotes.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "1,a\n# a note\n2,b")?;
    /// let rows = cx.csv_file::<(u8, String)>(dir).no_header().comment(b'#');
    /// assert_eq!(rows.count()?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn comment(self, mark: u8) -> Self {
        self.with_options(|options| options.csv.comment = Some(mark))
    }

    /// Passes over each record that is the same as the header, even if it could be a row.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "name\nAda\nname\nMax")?;
    /// let rows = cx.csv_file::<String>(dir).header().skip_repeated_headers();
    /// assert_eq!(rows.collect()?, ["Ada", "Max"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn skip_repeated_headers(self) -> Self {
        self.with_options(|options| options.csv.skips_repeated_headers = Some(true))
    }

    /// Reads a record that is the same as the header as a row.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// std::fs::write(dir.join("a.csv"), "word\na\nword")?;
    /// let rows = cx.csv_file::<String>(dir).header().keep_repeated_headers();
    /// assert_eq!(rows.collect()?, ["a", "word"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn keep_repeated_headers(self) -> Self {
        self.with_options(|options| options.csv.skips_repeated_headers = Some(false))
    }
}
