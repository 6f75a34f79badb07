//! Compressing pages. One encoder serves all of a part's.

use parquet::basic::Compression as Codec;

use crate::base::BoxError;
use crate::io::compression::Compression;

pub(super) enum Compressor {
    Snappy(Box<snap::raw::Encoder>),
    Gzip(flate2::Compress),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub fn new(compression: Option<Compression>) -> Result<Self, BoxError> {
        const GZIP_WINDOW_BITS: u8 = 15;
        const ZSTD_LEVEL: i32 = 1;
        Ok(match compression {
            None => Self::Snappy(snap::raw::Encoder::new().into()),
            Some(Compression::Gzip) => Self::Gzip(flate2::Compress::new_gzip(Default::default(), GZIP_WINDOW_BITS)),
            Some(Compression::Zstd) => Self::Zstd(zstd::bulk::Compressor::new(ZSTD_LEVEL)?),
        })
    }

    pub fn codec(&self) -> Codec {
        match self {
            Self::Snappy(_) => Codec::SNAPPY,
            Self::Gzip(_) => Codec::GZIP(Default::default()),
            Self::Zstd(_) => Codec::ZSTD(Default::default()),
        }
    }

    pub fn compress(&mut self, page: &[u8]) -> Result<Vec<u8>, BoxError> {
        match self {
            Self::Snappy(encoder) => Ok(encoder.compress_vec(page)?),
            Self::Zstd(encoder) => Ok(encoder.compress(page)?),
            Self::Gzip(encoder) => {
                let mut packed = Vec::new();
                encoder.reset();
                loop {
                    packed.reserve(page.len() / 2 + 64);
                    let rest = &page[encoder.total_in() as usize..];
                    if encoder.compress_vec(rest, &mut packed, flate2::FlushCompress::Finish)?
                        == flate2::Status::StreamEnd
                    {
                        return Ok(packed);
                    }
                }
            }
        }
    }
}
