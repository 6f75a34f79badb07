//! A file as one row.

use std::io::Read;

use super::chunks::{count_lines, first_line_len, too_long};
use super::compression::Codec;
use super::input::WHOLE_FILE;
use super::text::open_whole;
use super::{Access, Format, Options, Piece, Textual};
use crate::base::Result;
use crate::fusion::{Out, Sink};

/// Reads each file as a string.
#[derive(Clone, Debug)]
pub struct WholeText;

impl Textual for WholeText {}

impl Format for WholeText {
    type Row<'r> = &'r str;
    type Owned = String;
    const ACCESS: Access = Access::WholeText;

    fn own(text: &str) -> String {
        text.to_owned()
    }

    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, &'r str, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let Some((input, place)) = open_whole(piece, options)? else { return Ok(()) };
        let bytes = read_all(piece, input, options)?;
        let Some(text) = place.text(&bytes) else {
            let mut valid = 0;
            while let line = &bytes[valid..][..first_line_len(&bytes[valid..])]
                && place.text(line).is_some()
            {
                valid += line.len();
            }
            place.line.set(count_lines(&bytes[..valid]));
            return Err(place.error(place.not_text()));
        };
        place.blamed(out.task, || body(&piece.file.name, &text, out))?;
        out.pause()
    }
}

/// Reads each file as bytes.
#[derive(Clone, Debug)]
pub struct WholeBinary;

impl Format for WholeBinary {
    type Row<'r> = Vec<u8>;
    type Owned = Vec<u8>;
    const ACCESS: Access = Access::WholeBinary;

    fn own(bytes: Self::Row<'_>) -> Vec<u8> {
        bytes
    }

    fn read<'t, T, S: Sink>(
        &self,
        piece: &Piece<'_>,
        options: &Options,
        out: &mut Out<'t, T, S>,
        mut body: impl for<'r> FnMut(&'r str, Self::Row<'r>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        if !piece.owns_file() {
            return Ok(());
        }
        // Any bytes may start a binary file, so only its name says that it is packed.
        let input = piece.file.open(WHOLE_FILE).and_then(|input| match Codec::of_name(&piece.file.path) {
            Some(codec @ (Codec::Gzip | Codec::Zstd)) => codec.unpack(input, piece.file.budget),
            _ => Ok(input),
        });
        body(&piece.file.name, read_all(piece, input.map_err(|error| piece.file.error(error))?, options)?, out)?;
        out.pause()
    }
}

fn read_all(piece: &Piece<'_>, input: Box<dyn Read + Send>, options: &Options) -> Result<Vec<u8>> {
    let limit = options.record_limit as u64;
    let mut bytes = Vec::with_capacity(piece.file.len.min(limit) as usize);
    input.take(limit.saturating_add(1)).read_to_end(&mut bytes).map_err(|error| piece.file.error(error))?;
    if bytes.len() > options.record_limit { Err(piece.file.error(too_long(options.record_limit))) } else { Ok(bytes) }
}
