//! The paths that a source is given.

use std::path::{Path, PathBuf};

/// What a source reads: a file, a folder or a glob, or a list of those. Each may be a URL such as
/// `s3://bucket/key`, with its store's feature.
///
/// A folder stands for all files in and below it, by name. There, and among a glob's matches, names
/// that start with `_` or `.` are passed over, unless the pattern for that name starts so too. A glob
/// is as in bash, with `*`, `**`, `?`, `[…]` and `{…}`. One that matches nothing is an error, and a path
/// that exists is never taken for a glob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths(pub(super) Vec<PathBuf>);

macro_rules! conversions {
    (one: $($one:ty),*; many: $([$($generics:tt)*] $many:ty),*) => {
        $(impl From<$one> for Paths {
            fn from(path: $one) -> Self {
                Self(vec![path.into()])
            }
        })*

        $(impl<P: AsRef<Path>, $($generics)*> From<$many> for Paths {
            fn from(paths: $many) -> Self {
                Self(paths.iter().map(|path| path.as_ref().to_owned()).collect())
            }
        })*
    };
}

conversions! {
    one: &str, String, &String, &Path, PathBuf, &PathBuf;
    many: [] &[P], [] Vec<P>, [] &Vec<P>, [const N: usize] [P; N], [const N: usize] &[P; N]
}

impl<P: AsRef<Path>> FromIterator<P> for Paths {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        Self(paths.into_iter().map(|path| path.as_ref().to_owned()).collect())
    }
}
