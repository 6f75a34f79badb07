//! Compressed streams.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use bytesize::ByteSize;
use flate2::bufread::GzDecoder;

use super::foreign::HEAD_BYTES;
use super::input::ByteStream;

const READ_BYTES: usize = 32 << 10;
/// zstd's own tools read a window of this size unasked, so any budget allows it.
const USUAL_WINDOW: usize = 128 << 20;

/// What a save can compress with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of_name(path: &Path) -> Option<Self> {
        [Self::Gzip, Self::Zstd].into_iter().find(|own| path.extension().is_some_and(|e| e == own.extension()))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }
}

/// What an input can be compressed with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
}

/// The first bytes of a stream, and all of it.
pub(super) fn peek(mut bytes: ByteStream) -> io::Result<(Vec<u8>, ByteStream)> {
    let mut head = Vec::new();
    bytes.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

impl Codec {
    /// Goes by a file's first bytes, since browsers unpack files and leave their names.
    pub fn of(head: &[u8], path: &Path) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            // The header, and then the mark of a block or of the end.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            // A frame that is to be skipped, or a file that is cut short.
            [_, 0x2a, 0x4d, 0x18, ..] | [] | [_] | [_, _] | [_, _, _] => Self::of_name(path),
            [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] if head.len() < 10 => Self::of_name(path),
            _ => None,
        }
    }

    pub fn of_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "gz" | "tgz" => Some(Self::Gzip),
            "zst" | "tzst" => Some(Self::Zstd),
            "bz2" | "tbz" | "tbz2" => Some(Self::Bzip2),
            "xz" | "txz" => Some(Self::Xz),
            "lz4" => Some(Self::Lz4),
            _ => None,
        }
    }

    /// Reads each of the streams that follow each other in `bytes`. One that is cut short is an error.
    pub fn unpack(self, bytes: ByteStream, budget: usize) -> io::Result<ByteStream> {
        let mut bytes = BufReader::with_capacity(READ_BYTES, bytes);
        Ok(match self {
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(bytes)))),
            Self::Zstd => {
                let most_window = (budget / 2).max(USUAL_WINDOW);
                check_window(bytes.fill_buf()?, most_window)?;
                let mut decoder = zstd::Decoder::with_buffer(bytes)?;
                decoder.window_log_max(most_window.ilog2().min(usize::BITS.min(32) - 1))?;
                Box::new(decoder)
            }
            #[cfg(feature = "archives")]
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(bytes)),
            #[cfg(feature = "archives")]
            Self::Xz => Box::new(lzma_rust2::XzReader::new(bytes, true)),
            #[cfg(feature = "archives")]
            Self::Lz4 => Box::new(lz4::Frames::new(bytes)),
            #[cfg(not(feature = "archives"))]
            Self::Bzip2 | Self::Xz | Self::Lz4 => {
                return Err(io::Error::other("bzip2, xz and lz4 need rdd-runtime's feature `archives`"));
            }
        })
    }
}

/// zstd's own error would not say how large the first frame's window is.
fn check_window(head: &[u8], most: usize) -> io::Result<()> {
    const HAS_NO_WINDOW_SIZE: u8 = 0x20;
    let &[0x28, _, _, _, flags, descriptor, ..] = head else { return Ok(()) };
    let window = 1u64 << (10 + (descriptor >> 3));
    if flags & HAS_NO_WINDOW_SIZE != 0 || window <= most as u64 {
        return Ok(());
    }
    let (window, budget) = (ByteSize(window), ByteSize(2 * window));
    Err(io::Error::other(format!("its zstd window has {window}, which needs a budget of {budget}")))
}

/// Unlike flate2's own reader of several members, this passes over the zeros with which tapes and block devices pad them.
struct GzipMembers(Option<GzDecoder<BufReader<ByteStream>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
pub(super) fn skip_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffered = bytes.fill_buf()?;
        match buffered.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!buffered.is_empty()),
            zeros => bytes.consume(zeros),
        }
    }
}

/// `lz4_flex` stops at the end of each frame, and also where a frame is cut off between two blocks.
#[cfg(feature = "archives")]
mod lz4 {
    use std::io::{self, BufRead, BufReader, Read};

    use lz4_flex::frame::FrameDecoder;

    use crate::io::input::ByteStream;

    pub struct Frames {
        decoder: FrameDecoder<InFrame>,
        is_in_frame: bool,
    }

    /// Bytes that must not end while a frame is read from them.
    struct InFrame(BufReader<ByteStream>);

    impl Frames {
        pub fn new(bytes: BufReader<ByteStream>) -> Self {
            Self { decoder: FrameDecoder::new(InFrame(bytes)), is_in_frame: true }
        }
    }

    impl Read for Frames {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            while self.is_in_frame && !buffer.is_empty() {
                match self.decoder.read(buffer)? {
                    0 => self.is_in_frame = !self.decoder.get_mut().0.fill_buf()?.is_empty(),
                    len => return Ok(len),
                }
            }
            Ok(0)
        }
    }

    impl Read for InFrame {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.0.read(buffer)? {
                0 if !buffer.is_empty() => {
                    Err(io::Error::other("its lz4 frame is cut short, or has the legacy format"))
                }
                len => Ok(len),
            }
        }
    }
}
