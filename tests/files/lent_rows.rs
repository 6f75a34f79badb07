//! Rows that borrow their text from the file, in `pipeline!`.

use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::common::{Folder, LARGE, context};

#[derive(Serialize, Deserialize)]
struct Note<'r> {
    id: u32,
    text: &'r str,
    place: Option<&'r str>,
}

#[test]
fn text_is_lent_even_if_it_is_escaped_or_names_a_folder() -> Result<()> {
    let (cx, folder) = (context(LARGE), Folder::new());
    let source = folder.write("place=a%2Fb/notes.csv", "id,text\n1,plain\n2,\"say \"\"hi\"\",\nthen go\"\n");
    let expected =
        [(1, "plain".to_owned(), "a/b".to_owned()), (2, "say \"hi\",\nthen go".to_owned(), "a/b".to_owned())];
    let [csv, json] = ["csv", "json"].map(|name| folder.join(name));

    let notes = pipeline!(cx.csv_file::<Note<'_>>(&source).null("NA"));
    pipeline!(notes.save_as_json_lines(&json))?;
    pipeline!(cx.json_lines::<Note<'_>>(&json).save_as_csv(&csv))?;
    let rows = pipeline!(cx.csv_file::<Note<'_>>(&csv).map(|note| (note.id, note.text, note.place.unwrap())).collect());
    assert_eq!(rows?, expected);
    assert_eq!(pipeline!(cx.json_file::<Note<'_>>(&json).filter(|note| note.text.contains('"')).count())?, 1);
    let tuples = pipeline!(
        cx.csv_file::<(u32, &str, &str)>(&csv)
            .header()
            .results()
            .with_origin()
            .filter_map(|(_, row)| row.ok())
            .collect()
    );
    assert_eq!(tuples?, expected);

    #[cfg(feature = "parquet")]
    {
        let (all, none) = (folder.join("all"), folder.join("none"));
        pipeline!(notes.save_as_parquet(&all))?;
        let rows = pipeline!(
            cx.parquet_file::<Note<'_>>(&all).map(|note| (note.id, note.text, note.place.unwrap())).collect()
        );
        assert_eq!(rows?, expected);
        // The columns come from the type, so they are there without any row.
        pipeline!(notes.filter(|note| note.id == 0).save_as_parquet(&none))?;
        assert_eq!(pipeline!(cx.parquet_file::<Note<'_>>(&none).count())?, 0);
    }
    Ok(())
}
