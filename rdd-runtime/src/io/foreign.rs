//! Inputs and targets that would be misread, and so are refused by name.

use std::path::Path;

/// Each format of table whose log says which files count, after a folder that only such a table has.
const TABLE_FORMATS: &[(&str, &str)] = &[("_delta_log", "a Delta"), (".hoodie", "a Hudi")];

/// Refuses a path such as `s3://bucket/key`, which would be taken for the local folder `s3:`.
pub(super) fn refuse_url(path: &Path) -> Result<(), String> {
    let first = path.iter().next().unwrap_or_default().to_string_lossy();
    let is_scheme =
        |name: &&str| name.len() > 1 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
    match first.strip_suffix(':').filter(is_scheme) {
        Some(scheme) => Err(format!("it is a URL of `{scheme}:`, and only local paths can be used; mount or copy it")),
        None => Ok(()),
    }
}

/// Refuses the root of a table that keeps deleted and replaced rows in its files.
pub(super) fn refuse_table_format(folder: &Path) -> Result<(), String> {
    let is_of_iceberg = |entry: std::fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(b".metadata.json");
    let has_iceberg_log =
        || folder.join("metadata").read_dir().is_ok_and(|entries| entries.flatten().any(is_of_iceberg));
    let marked = TABLE_FORMATS.iter().find(|(marker, _)| folder.join(marker).is_dir()).map(|(_, name)| *name);
    match marked.or_else(|| has_iceberg_log().then_some("an Iceberg")) {
        Some(name) => Err(format!(
            "{} is {name} table, whose files also have the rows that were deleted or replaced; export its rows first",
            folder.display()
        )),
        None => Ok(()),
    }
}

/// How many of a file's first bytes [`refuse_format`] needs.
pub(super) const HEAD_BYTES: usize = 265;

/// Refuses a file that is not text, by its first bytes and its name.
pub(super) fn refuse_format(head: &[u8], path: &Path) -> Result<(), String> {
    const UNPACK: &str = "unpack it first";
    let is_named = |extension: &str| path.extension().is_some_and(|own| own == extension);
    let (format, advice) = match head {
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("Parquet", "use `parquet_file`"),
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..] => ("bzip2", UNPACK),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz", UNPACK),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("lz4", UNPACK),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => ("a zip archive", UNPACK),
        [0xff, 6, 0, 0, b's', b'N', b'a', b'P', b'p', b'Y', ..] => ("snappy", UNPACK),
        _ if matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")) => ("a tar archive", UNPACK),
        // Hadoop's framings start with the length of a block, and have no mark.
        [0, ..] if is_named("snappy") => ("in Hadoop's framing of snappy", UNPACK),
        [0, ..] if is_named("lz4") => ("in Hadoop's framing of lz4", UNPACK),
        [0x78, ..] if is_named("deflate") => ("in Hadoop's framing of deflate", UNPACK),
        _ => return Ok(()),
    };
    Err(format!("it is {format}, not text; {advice}"))
}
