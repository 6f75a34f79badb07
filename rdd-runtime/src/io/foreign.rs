//! Inputs that would be misread, and so are refused by name.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::Path;

/// Each format of table whose log says which files count, after a folder that only such a table has.
const TABLE_FORMATS: &[(&str, &str)] = &[("_delta_log", "a Delta"), (".hoodie", "a Hudi")];

/// Whether a folder with this name may be part of a table above it. A table's own log may be read, and so only the
/// folders that have its rows lead up to it.
pub(super) fn has_rows_of_a_table(name: &OsStr) -> bool {
    name == "data" || name.as_encoded_bytes().contains(&b'=')
}

/// Refuses the local root of a table that keeps deleted and replaced rows in its files.
pub(super) fn refuse_table_format(folder: &Path) -> Result<(), String> {
    let markers = TABLE_FORMATS.iter().map(|(marker, _)| *marker).filter(|marker| folder.join(marker).is_dir());
    let of_iceberg = folder.join("metadata").read_dir().into_iter().flatten().flatten();
    let mut paths =
        markers.map(str::to_owned).chain(of_iceberg.map(|entry| format!("metadata/{}", entry.file_name().display())));
    paths.try_for_each(|path| refuse_table_with(&folder.display(), &path))
}

/// Refuses `folder` if only such a table has something at this `path` below its root.
pub(super) fn refuse_table_with(folder: &dyn Display, path: &str) -> Result<(), String> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let name = match TABLE_FORMATS.iter().find(|(marker, _)| *marker == first) {
        Some((_, name)) => name,
        None if first == "metadata" && rest.ends_with(".metadata.json") && !rest.contains('/') => "an Iceberg",
        None => return Ok(()),
    };
    Err(format!(
        "{folder} is {name} table, whose files also have the rows that were deleted or replaced; export its rows first"
    ))
}

/// How many of a file's first bytes [`refuse_format`] needs.
pub(super) const HEAD_BYTES: usize = 265;

/// Refuses a file that is not text, by its first bytes and its name.
pub(super) fn refuse_format(head: &[u8], path: &Path) -> Result<(), String> {
    const UNPACK: &str = "unpack it first";
    const NAME_IT: &str = if cfg!(feature = "archives") {
        "an archive is read if its name ends in `.zip`, `.tar`, `.tar.gz` or the like, and it is not inside another"
    } else {
        "rdd-runtime's feature `archives` reads the files in it"
    };
    let is_named = |extension: &str| path.extension().is_some_and(|own| own == extension);
    let (format, advice) = match head {
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("Parquet", "use `parquet_file`"),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => ("a zip archive", NAME_IT),
        [0xff, 6, 0, 0, b's', b'N', b'a', b'P', b'p', b'Y', ..] => ("snappy", UNPACK),
        _ if matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")) => ("a tar archive", NAME_IT),
        // Hadoop's framings start with the length of a block, and have no mark.
        [0, ..] if is_named("snappy") => ("in Hadoop's framing of snappy", UNPACK),
        [0, ..] if is_named("lz4") => ("in Hadoop's framing of lz4", UNPACK),
        [0x78, ..] if is_named("deflate") => ("in Hadoop's framing of deflate", UNPACK),
        _ => return Ok(()),
    };
    Err(format!("it is {format}, not text; {advice}"))
}
