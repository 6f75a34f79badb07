//! Asking for the first bytes of a task's next pieces, while it reads the one before.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::io::Access;
use crate::io::input::{Content, FileVersion, InputFile, likely_range};
use crate::schedule::Task;
use crate::storage::objects::{OpenObject, Place};

/// What is fetched on either side of a piece, for the records that cross its ends.
pub(in crate::io) const MARGIN: u64 = 64 << 10;
/// Most of Parquet's footers are shorter than the first, and a file under the second is not worth two waits.
const FOOTER_BYTES: u64 = 64 << 10;
const SMALL_FILE_BYTES: u64 = 512 << 10;
const MOST_UPCOMING: usize = 256;

/// Opens the object for the piece with `range`, and asks for what its reader will need first.
pub(in crate::io) fn open(
    path: &Path,
    version: &FileVersion,
    (range, access): (&Range<u64>, Access),
    task: &Task,
) -> io::Result<Arc<OpenObject>> {
    let (len, window) = (version.len, task.scratch.shares().transfer);
    let likely = likely_range((path, len), range, access);
    let first = likely.start.saturating_sub(MARGIN)..likely.end.min(likely.start + window as u64 / 4) + MARGIN;
    let (head, body) = match access {
        Access::Footer if len <= SMALL_FILE_BYTES => (0..0, 0..len),
        Access::Footer => (0..0, len - FOOTER_BYTES..len),
        Access::WholeText | Access::WholeBinary if likely.is_empty() => (0..0, 0..0),
        _ => (0..first.start.min(MARGIN), first),
    };
    Ok(OpenObject::new((Place::of(path)?, len, version.tag.clone()), &task.scratch.store, task.waiter(), [head, body]))
}

/// Whether a task that has asked for the first bytes of these files may ask for those of one more.
pub(in crate::io) fn has_room_beside<'f>(upcoming: impl ExactSizeIterator<Item = &'f InputFile>, task: &Task) -> bool {
    let early_bytes =
        |file: &InputFile| if let Content::Object(object) = &file.content { object.early_bytes() } else { 0 };
    upcoming.len() < MOST_UPCOMING && upcoming.map(early_bytes).sum::<usize>() < task.scratch.shares().transfer / 2
}
