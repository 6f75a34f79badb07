//! Reading CSV as people save it.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rdd_runtime::ErrorKind::Input;
use rdd_runtime::{For, Result};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, as_people_save, assert_fails, context};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    item_name: String,
    price: f64,
    count: Option<u32>,
}

fn sale(item_name: &str, price: f64, count: Option<u32>) -> Sale {
    Sale { item_name: item_name.to_owned(), price, count }
}

fn read<T: rdd_runtime::Data>(text: impl AsRef<[u8]>) -> Result<Vec<T>> {
    let folder = Folder::new();
    context(LARGE).csv_file::<T>(folder.write("input.csv", text)).collect()
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_rows() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let expected = [sale("café, \"strong\"", 1.5, Some(2)), sale("tea", 0.25, None)];
    let clean = "item_name,price,count\n\"café, \"\"strong\"\"\",1.5,2\ntea,0.25,\n";
    let layouts = [
        clean.to_owned(),
        "item_name;price;count\n\"café, \"\"strong\"\"\";1,5;2\ntea;0,250;\n".into(),
        "item_name\tprice\tcount\ncafé, \"strong\"\t1.5\t2\ntea\t0.25\t\n".into(),
        "item_name|price|count\ncafé, \"strong\"|1.5|2\ntea|0.25|\n".into(),
        "COUNT,Note,PRICE, Item Name \n 2 ,x, 1.5,\"café, \"\"strong\"\"\"\n ,y,0.25,tea\n".into(),
        "\"item_name\",\"price\",\"count\"\n\"café, \"\"strong\"\"\",\"1.5\",\"2\"\n\"tea\",\"0.25\",\"\"\n".into(),
        "price| item_name| count\n1.5| café, \"strong\"| 2\n0.25| tea| \n".into(),
        format!("Sales, by price; May\n\n{clean}"),
        format!("\n,,\n{}", clean.replace('\n', "\n\n,,\n  \n")),
        format!("{}{clean}", "# made by a \"tool, on a day\n".repeat(150)),
        format!("# item_name,price,count\n{clean}"),
        format!("#{clean}"),
        format!("{clean}item_name,price,count\n\u{feff}item_name,price,count\n"),
        format!("sep=,\n{}", clean.replace('\n', ",\n")),
    ];
    for (layout, (way, bytes)) in
        layouts.iter().flat_map(|layout| as_people_save(layout).into_iter().map(move |way| (layout, way)))
    {
        let path = folder.write("sales", bytes);
        for partitions in [1, 2, 7] {
            assert_eq!(cx.csv_file::<Sale>(&path).partitions(partitions).collect()?, expected, "{way}: {layout}");
        }
    }
    Ok(())
}

/// Random records with quotes, separators and line ends in their fields, and their text.
fn awkward_records(random: &mut StdRng, records: usize) -> (Vec<(String, String)>, String) {
    let (mut rows, mut text) = (Vec::new(), String::new());
    let pieces: &[&str] =
        if random.random() { &["\"", ",", "\n", "\r\n", "\r", "a", "é"] } else { &["\"", ",", "\n"] };
    for _ in 0..records {
        let mut field = |end: &str| {
            let value: String =
                (0..random.random_range(0..5)).map(|_| pieces[random.random_range(0..pieces.len())]).collect();
            // A quote in the middle of a field without quotes is just text.
            let bare = value.starts_with(['a', 'é']) && !value.contains([',', '\r', '\n']);
            text += &if bare { format!("{value}{end}") } else { format!("\"{}\"{end}", value.replace('"', "\"\"")) };
            value
        };
        let end = ["\n", "\r\n", "\r"][rows.len() % 3];
        rows.push((field(","), field(end)));
    }
    (rows, text)
}

#[test]
fn quotes_and_newlines_may_straddle_every_split_point() -> Result<()> {
    let (cx, folder, mut random) = (context(LARGE), Folder::new(), StdRng::seed_from_u64(1));
    for round in 0..12 {
        let (rows, text) = awkward_records(&mut random, if round < 10 { 8 } else { 30_000 });
        let (header, mark) = (round % 2 == 0, if round % 3 == 0 { "\u{feff}" } else { "" });
        let path = folder.write("input.csv", format!("{mark}{}{text}", if header { "a,b\n" } else { "" }));
        for partitions in if round < 10 { vec![1, 2, 3, 5, 20, text.len() + 9] } else { vec![1, 2, 7, 23] } {
            let source = cx.csv_file::<(String, String)>(&path).delimiter(b',').partitions(partitions);
            assert!(
                if header { source.header().keep_repeated_headers() } else { source.no_header() }.collect()? == rows,
                "round {round} in {partitions} partitions"
            );
        }
    }
    Ok(())
}

#[test]
fn a_long_field_that_looks_like_records_stays_one_field() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let (plain, inner) = ("tea,1,2\n".repeat(40_000), "fake,3,4\n".repeat(50_000));
    let path = folder.write("input.csv", format!("item_name,price,count\n{plain}\"{inner}\",5,6\n{plain}"));
    for (partitions, limit) in [(2, 64 << 20), (7, 64 << 20), (11, 460_000)] {
        let sales = cx.csv_file::<Sale>(&path).partitions(partitions).record_limit(limit);
        assert_eq!(sales.count()?, 80_001);
        assert!(sales.filter(|sale| sale.item_name != "tea").collect()? == [sale(&inner, 5.0, Some(6))]);
    }
    Ok(())
}

#[test]
fn what_is_ambiguous_is_an_error_that_names_the_cure() {
    assert_fails(read::<Sale>("item_name;price\ntea;1,500\n"), Input, &["line 2", "\"1,500\"", "`.decimal_comma()`"]);
    assert_fails(read::<Sale>("item_name;price\ntv;1.500\ntea;1,5\n"), Input, &["line 2", "\"1.500\"", "thousands"]);
    assert_fails(read::<Sale>("item_name;price\ntv;2.125\ntea;1,500\n"), Input, &["line 3", "`.decimal_comma()`"]);
    assert_fails(read::<(String, bool)>("a,true\nb,false\n"), Input, &["`.no_header()`"]);
    assert_fails(read::<Sale>("item_name,price\ntea,1,5\n"), Input, &["line 2", "3 fields where 2"]);
    assert_fails(
        read::<Sale>("item_name,Price,PRICE\ntea,1,2\n"),
        Input,
        &["several columns could be the field `price`"],
    );
    assert_fails(read::<Sale>("tea,1.5,2\n"), Input, &["input.csv", "no header", "`.no_header()`"]);
    assert_fails(read::<Sale>("item_name,count\ntea,1\n"), Input, &["no column for the field `price`"]);
    assert_fails(read::<Sale>("item_name,price,count\ntea,1,NA\n"), Input, &["\"NA\"", "`.null(..)`"]);
    assert_fails(read::<(String, String)>("a,b;c\nd,e;f\n"), Input, &["',' or ';'", "`.delimiter(..)`"]);
    assert_fails(read::<(String, u8)>("a,1\nb,2\n"), Input, &["`.no_header()`"]);
    assert_fails(read::<Sale>(b"item_name,price\ncaf\xe9,1\n"), Input, &["line 2", "`.encoding(..)`"]);
}

#[test]
fn saved_tuples_never_lose_their_first_row_to_a_header() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let rows = [("a", "x"), ("b", "y")].map(|(a, b)| (a.to_owned(), b.to_owned()));
    cx.parallelize(rows.clone()).save_as_csv(folder.join("out"))?;
    let saved = || cx.csv_file::<(String, String)>(folder.join("out"));
    assert_fails(saved().collect(), Input, &["`.no_header()`"]);
    assert_eq!(saved().no_header().collect()?, rows);
    cx.parallelize(rows.clone()).save_as_csv_file(folder.join("one.csv"), For::Programs)?;
    assert_fails(cx.csv_file::<(String, String)>(folder.join("one.csv")).count(), Input, &["`.no_header()`"]);
    cx.parallelize([sale("tea", 1.0, None)]).save_as_csv(folder.join("sales"))?;
    assert_eq!(cx.csv_file::<Vec<String>>(folder.join("sales")).header().collect()?, [["tea", "1.0", ""]]);
    Ok(())
}

#[test]
fn rows_of_other_shapes() -> Result<()> {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        #[serde(alias = "kind")]
        colour: Colour,
        on: bool,
        note: Option<String>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Colour {
        Red,
    }
    let row = |on, note: Option<&str>| Row { colour: Colour::Red, on, note: note.map(String::from) };
    assert_eq!(
        read::<Row>("x,Kind,on,note\n\",\"\"\",Red,TRUE,\"\"\n\"\",Red,0,\n")?,
        [row(true, Some("")), row(false, None)]
    );
    assert_eq!(
        read::<BTreeMap<String, String>>("a; b\n1;007\n")?,
        [[("a", "1"), ("b", "007")].map(|(k, v)| (k.into(), v.into())).into()]
    );
    assert_eq!(read::<serde_json::Value>("a,b,c\n1,007,\n")?, [serde_json::json!({"a": 1, "b": "007", "c": null})]);
    assert_eq!(read::<Vec<u8>>("a|b\n1|2\n")?, [[1, 2]]);
    assert_eq!(read::<u8>("n\n1\n\n2")?, [1, 2]);
    assert_eq!((read::<Sale>("")?, read::<Sale>("\n\n")?, read::<Sale>("price,item_name")?), (vec![], vec![], vec![]));
    Ok(())
}

#[test]
fn a_bad_record_is_named_or_yielded() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let good = "\"two\nlines\",1,2\r\n".repeat(20_000);
    let path =
        folder.write("sales.csv", format!("\u{feff}Title\nitem_name,price,count\n{good}tea,cheap,1\n{good}short,1\n"));
    for partitions in [1, 2, 7] {
        let sales = || cx.csv_file::<Sale>(&path).partitions(partitions);
        assert_fails(
            sales().take(20_001),
            Input,
            &["csv_file at", "sales.csv line 40003:", "column 2 (\"price\")", "\"cheap\""],
        );
        assert_eq!(sales().results().filter(Result::is_ok).count()?, 40_000);
        let bad = sales().results().filter_map(Result::err).map(|bad| (bad.line, bad.column, bad.value)).collect()?;
        assert_eq!(bad, [(40_003, Some(2), "cheap".to_owned()), (80_004, None, "short,1".to_owned())]);
    }
    Ok(())
}

#[test]
fn a_quote_that_never_closes_is_an_error() {
    let (cx, folder) = (context(LARGE), Folder::new());
    assert_fails(read::<Sale>("price,item_name\n1,tea\n2,\"open\n3,milk\n"), Input, &["line 3", "does not close"]);
    let swallowed = "price,item_name\n1,\"5 inch\n2,milk\n3,\"tea\"\n";
    assert_fails(read::<Sale>(swallowed), Input, &["line 2", "text follows a closing quote"]);
    assert_fails(read::<Sale>("price\titem_name\n1\t\"Earl\" Grey\n"), Input, &["line 2", "closing quote"]);
    let path = folder.write("open.csv", format!("price,item_name\n2,\"open\n{}", "3,milk\n".repeat(300_000)));
    for partitions in [1, 2, 7] {
        let sales = cx.csv_file::<Sale>(&path).partitions(partitions).record_limit(1 << 20);
        assert_fails(sales.results().count(), Input, &["record limit of 1.0 MiB"]);
    }
}

#[test]
fn a_decimal_keeps_every_digit_and_its_scale() -> Result<()> {
    let rows = read::<(u8, Option<Decimal>)>("id;net\n1;1234567890123456.78\n2; 1.50\n3;-2,50\n4;\n5;7\n")?;
    let texts = Vec::from_iter(rows.iter().map(|(_, net)| net.map_or(String::new(), |net| net.to_string())));
    assert_eq!(texts, ["1234567890123456.78", "1.50", "-2.50", "", "7"]);
    assert_fails(read::<(u8, Decimal)>("id;net\n1;1,500\n"), Input, &["`.decimal_comma()`"]);
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    id: String,
    note: Option<String>,
}

fn notes(rows: &[(&str, &str)]) -> Vec<Note> {
    rows.iter().map(|(id, note)| Note { id: (*id).to_owned(), note: Some((*note).to_owned()) }).collect()
}

#[test]
fn quotes_after_a_space_are_not_part_of_the_text() -> Result<()> {
    assert_eq!(read::<Note>("\"id\", \"note\"\nAda, \"London\"\n")?, notes(&[("Ada", "London")]));
    assert_fails(read::<Note>("id, note\n1, \"a \"\"b\"\"\"\n"), Input, &["line 2", "`.no_quotes()`"]);
    Ok(())
}

#[test]
fn the_option_that_an_error_names_reads_the_file() -> Result<()> {
    type Source = rdd_runtime::CsvFile<Note>;
    type Case = (&'static str, &'static str, fn(Source) -> Source, &'static [(&'static str, &'static str)]);
    let spanning = "id\tnote\n1\t\"Come in\n2\tplain\n3\tshe said.\"\n";
    let joined = "id,note\n1,a\nid,note\n2,b\n";
    let cases: [Case; 7] = [
        (spanning, "`.no_quotes()`", Source::no_quotes, &[("1", "\"Come in"), ("2", "plain"), ("3", "she said.\"")]),
        (spanning, "`.quotes()`", Source::quotes, &[("1", "Come in\n2\tplain\n3\tshe said.")]),
        ("id\tnote\n1\t\"Blue\" Tales\n", "`.no_quotes()`", Source::no_quotes, &[("1", "\"Blue\" Tales")]),
        ("id,note\n1,\"5 inch\n2,b\n", "`.no_quotes()`", Source::no_quotes, &[("1", "\"5 inch"), ("2", "b")]),
        (
            "id,note\n1,\"say \\\"hi\\\"\"\n2,\"a\\\\\"\n3,\"\\\",\n4,\\\"\"\n",
            "`.escape(b'\\\\')`",
            |source| source.escape(b'\\'),
            &[("1", "say \"hi\""), ("2", "a\\"), ("3", "\",\n4,\"")],
        ),
        (joined, "`.skip_repeated_headers()`", Source::skip_repeated_headers, &[("1", "a"), ("2", "b")]),
        (
            joined,
            "`.keep_repeated_headers()`",
            Source::keep_repeated_headers,
            &[("1", "a"), ("id", "note"), ("2", "b")],
        ),
    ];
    let (cx, folder) = (context(LARGE), Folder::new());
    for (text, advice, follow, expected) in cases {
        let source = || cx.csv_file::<Note>(folder.write("notes.csv", text));
        assert_fails(source().partitions(1).count(), Input, &[advice]);
        for partitions in 1..=text.len() {
            assert!(source().partitions(partitions).count().is_err(), "{text} in {partitions} partitions");
            assert_eq!(follow(source().partitions(partitions)).collect()?, notes(expected), "{partitions} partitions");
        }
    }
    Ok(())
}

#[test]
fn a_hash_below_the_header_is_data_unless_it_is_named_a_comment() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    assert_fails(read::<BTreeMap<String, String>>("# a, note\na,b\n1,2\n"), Input, &["`.comment(b'#')`"]);
    let headless = cx.csv_file::<BTreeMap<String, u8>>(folder.write("map.csv", "#a,b\n1,2\n3,4\n")).comment(b'#');
    assert_fails(headless.count(), Input, &["could be a header or a row"]);
    assert_eq!(read::<Note>("id,note\n#1,a\n")?, notes(&[("#1", "a")]));
    let path = folder.write("notes.csv", "# by,\"us\nid,note\n1,\"a\n#b\"\n# so,\"far\n2,c\n");
    for partitions in [1, 2, 30] {
        let rows = cx.csv_file::<Note>(&path).comment(b'#').partitions(partitions);
        assert_eq!(rows.collect()?, notes(&[("1", "a\n#b"), ("2", "c")]));
    }
    Ok(())
}

#[test]
fn the_line_that_names_the_separator_is_no_header_and_no_row() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    assert_eq!(read::<(u8, u8)>("sep=:\na:b\n1:2\n")?, [(1, 2)]);
    let path = folder.write("pairs.csv", "sep=;\n1;2\nsep=;\n3;4\n");
    for partitions in 1..=14 {
        assert_eq!(cx.csv_file::<(u8, u8)>(&path).no_header().partitions(partitions).collect()?, [(1, 2), (3, 4)]);
    }
    Ok(())
}
