//! The forms in which CSV and JSON have dates and times.

use std::fmt::Debug;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rdd_runtime::{CsvFile, ErrorKind, Result};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::common::{Folder, LARGE, assert_fails, context};

/// Asserts that each text, in CSV and in JSON, reads as the value beside it, or has a problem that says that.
#[track_caller]
fn assert_reads<T: DeserializeOwned + Debug + 'static>(formats: &[&str], cases: &[(&str, &str)]) {
    let (cx, folder) = (context(LARGE), Folder::new());
    let path = folder.write("values", cases.iter().map(|(text, _)| format!("\"{text}\"\n")).collect::<String>());
    let csv = formats.iter().fold(cx.csv_file::<T>(&path).no_header(), |source, format| source.date_format(format));
    let json = formats.iter().fold(cx.json_lines::<T>(&path), |source, format| source.date_format(format));
    for rows in [&*csv.results(), &*json.results()] {
        let shown = rows.map(|row| row.map(|value| format!("{value:?}")).map_err(|bad| bad.problem)).collect().unwrap();
        assert_eq!(shown.len(), cases.len());
        for (shown, (text, expected)) in shown.iter().zip(cases) {
            let is_right = shown
                .as_ref()
                .map_or_else(|problem| expected.contains('`') && problem.contains(expected), |value| value == expected);
            assert!(is_right, "{text:?} gives {shown:?}");
        }
    }
}

#[test]
fn dates_are_read_unless_their_order_is_in_doubt() {
    let (day, doubt) = ("2024-03-05", "`.date_format(\"%d/%m/%Y\")`");
    let forms =
        ["2024-03-05", "2024/03/05", "2024.3.5", " 5 Mar 2024 ", "05-MAR-2024", "March 5, 2024", "2024-03-05 00:00:00"];
    let mut cases = Vec::from(forms.map(|text| (text, day)));
    cases.extend(["05/03/2024", "25.03.2024", "05-03-24"].map(|text| (text, doubt)));
    cases.extend([
        ("2023-02-29", "`.date_format(..)`"),
        ("2000-02-29", "2000-02-29"),
        ("2024-03-0x", "`.date_format(..)`"),
    ]);
    assert_reads::<NaiveDate>(&[], &cases);
    assert_reads::<jiff::civil::Date>(&[], &cases);
    assert_reads::<jiff::civil::Date>(&[], &[("2024-03-05 06:07", "`NaiveDateTime`")]);
    assert_reads::<NaiveDate>(&["%b-%y"], &[("Mar-24", "2024-03-01")]);
    assert_reads::<NaiveDate>(
        &["%d/%m/%Y", "%Y-%d-%m"],
        &[("05/03/2024", day), ("2024-05-03", day), ("05/03/24", "another `.date_format(..)`")],
    );
    assert_reads::<jiff::civil::Date>(&["%m/%d/%y"], &[("3/5/24", day), ("2024-03-05", day)]);
    for (format, problem) in
        [("%Q", "is no date format"), ("dd/MM/yyyy", "is no date format"), ("%F %R %Z", "drop the zone")]
    {
        let source = context(LARGE).csv_file::<NaiveDate>("Cargo.toml").date_format(format);
        assert_fails(source.count(), ErrorKind::Usage, &[format, problem]);
    }
}

#[test]
fn timestamps_are_read_as_databases_write_them() {
    let at = "2024-03-05T06:07:08Z";
    let forms = [
        "2024-03-05 06:07:08+00",
        "2024-03-05 06:07:08 UTC",
        "2024-03-05T11:37:08+0530",
        "2024/03/04 10:07:08 PM -08:00",
    ];
    let mut cases = Vec::from(forms.map(|text| (text, at)));
    cases.push(("2024-03-05 06:07:08", "`NaiveDateTime`"));
    assert_reads::<DateTime<Utc>>(&[], &cases);
    assert_reads::<jiff::Timestamp>(&[], &cases);
    assert_reads::<DateTime<Utc>>(&["%s", "%d.%m.%Y"], &[("1709618828", at), ("05.03.2024 06:07:08Z", at)]);
    assert_reads::<DateTime<FixedOffset>>(&[], &[("2024-03-05 06:07:08+02", "2024-03-05T06:07:08+02:00")]);
    let locals = [
        ("2024-03-05 06:07:08.25", "2024-03-05T06:07:08.250"),
        ("2024-03-05", "2024-03-05T00:00:00"),
        ("5 Mar 2024 12:07 am", "2024-03-05T00:07:00"),
        ("2016-12-31T23:59:60", "2016-12-31T23:59:60"),
        (at, "`DateTime<Utc>`"),
    ];
    assert_reads::<NaiveDateTime>(&[], &locals);
    assert_reads::<jiff::civil::DateTime>(&[], &[("2024-03-05 06:07:08+02", "`DateTime<Utc>`")]);
    assert_reads::<jiff::civil::Time>(&[], &[("06:07:08+02", "`String`"), ("2024-03-05 06:07", "`NaiveDateTime`")]);
    assert_reads::<NaiveDateTime>(&["%H.%M on %d/%m/%Y"], &[("06.07 on 05/03/2024", "2024-03-05T06:07:00")]);
    assert_reads::<NaiveTime>(
        &["%Hh%M"],
        &[("6:07 PM", "18:07:00"), ("06h07", "06:07:00"), ("25:00", "`.date_format(..)`")],
    );
}

#[test]
fn a_decimal_is_exact_or_refused() {
    let cases = [
        ("-0.50", "-0.50"),
        ("1.5e3", "1500"),
        ("1.000000000000000000000000000000000000000000", "1"),
        ("0.12345678901234567890123456789012", "Decimal` cannot hold"),
        ("79228162514264337593543950336", "Decimal` cannot hold"),
    ];
    assert_reads::<Decimal>(&[], &cases);
}

#[test]
fn a_field_with_its_own_visitor_gets_its_own_text() -> Result<()> {
    struct DayFirst;
    impl serde::de::Visitor<'_> for DayFirst {
        type Value = NaiveDate;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a date")
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<NaiveDate, E> {
            NaiveDate::parse_from_str(text, "%Y-%d-%m").map_err(E::custom)
        }
    }
    fn day_first<'de, D: serde::Deserializer<'de>>(text: D) -> Result<NaiveDate, D::Error> {
        text.deserialize_str(DayFirst)
    }
    #[derive(Deserialize)]
    struct Row {
        #[serde(deserialize_with = "day_first")]
        day: NaiveDate,
        month: NaiveDate,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let rows = cx.csv_file::<Row>(folder.write("month=2024-03-01/a.csv", "day\n2024-05-03\n"));
    assert_eq!(rows.map(|row| format!("{} {}", row.day, row.month)).collect()?, ["2024-03-05 2024-03-01"]);
    Ok(())
}

#[test]
fn a_field_whose_type_is_hidden_is_never_misread() -> Result<()> {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "the fields are only shown")]
    struct Inner {
        net: Decimal,
        day: NaiveDate,
        code: String,
    }
    #[derive(Deserialize)]
    struct Row {
        #[serde(flatten)]
        inner: Inner,
    }
    let (cx, folder) = (context(LARGE), Folder::new());
    let read = |record: &str, options: fn(CsvFile<Row>) -> CsvFile<Row>| {
        let rows = options(cx.csv_file(folder.write("rows.csv", format!("net;day;code\n{record}"))));
        rows.map(|row| format!("{:?}", row.inner)).first()
    };
    let sound = read("1.500;2024-03-05;05-03-24", CsvFile::decimal_comma)?;
    assert_eq!(sound, r#"Inner { net: 1500, day: 2024-03-05, code: "05-03-24" }"#);
    assert_fails(read("1;05-03-24;a", |rows| rows), ErrorKind::Input, &["is in doubt"]);
    assert_fails(read("1.0e-30;2024-03-05;a", |rows| rows), ErrorKind::Input, &["cannot hold"]);
    assert_fails(read("1.500;2024-03-05;a\n1.234.567;2024-03-05;a", |rows| rows), ErrorKind::Input, &["thousands"]);
    Ok(())
}
