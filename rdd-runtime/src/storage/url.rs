//! Telling a URL from a local path.

use std::io;
use std::path::Path;

/// Each feature, whether it is on, and the schemes that it reads.
const STORES: &[(&str, bool, &[&str])] = &[
    ("s3", cfg!(feature = "s3"), &["s3", "s3a"]),
    ("gcs", cfg!(feature = "gcs"), &["gs"]),
    ("azure", cfg!(feature = "azure"), &["az", "azure", "abfs", "abfss"]),
];

const SECRET_WORDS: &[&str] = &["credential", "key", "password", "secret", "sig", "token"];

/// The parts of `scheme://bucket/key`. The key is taken as it is written, with no escapes, as the stores' own tools do.
pub(super) struct Url<'u> {
    pub scheme: &'u str,
    pub bucket: &'u str,
    pub key: &'u str,
}

impl<'u> Url<'u> {
    /// `Path`'s methods may have left only one slash after the scheme.
    pub fn of(path: &'u Path) -> Option<Self> {
        let (scheme, rest) = path.to_str()?.split_once(":/")?;
        let rest = rest.strip_prefix('/').unwrap_or(rest);
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        // One letter is a drive.
        let is_scheme = scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
        is_scheme.then_some(Self { scheme, bucket, key })
    }

    /// The feature that reads it, and whether that is on.
    pub fn feature(&self) -> Option<(&'static str, bool)> {
        let store = STORES.iter().find(|(.., schemes)| schemes.contains(&self.scheme));
        store.map(|&(feature, is_on, _)| (feature, is_on))
    }

    /// Whether it has a password, a token or a signature.
    fn has_secret(&self) -> bool {
        let is_secret = |name: &str| !name.contains('/') && SECRET_WORDS.iter().any(|word| name.contains(word));
        let path = format!("{}/{}", self.bucket, self.key).to_lowercase();
        // A `?` may also be a glob's, before a folder like `key=1`.
        let mut parameters = path.split(['?', '&']).skip(1).filter_map(|parameter| parameter.split_once('='));
        self.bucket.contains(':') || path.contains('?') && parameters.any(|(name, _)| is_secret(name))
    }
}

pub(crate) fn looks_like_url(path: &Path) -> bool {
    Url::of(path).is_some()
}

/// Fails for a URL that this build cannot use, which would otherwise be taken for a local folder such as `s3:`.
pub(crate) fn is_url(path: &Path) -> io::Result<bool> {
    let Some(url) = Url::of(path) else { return Ok(false) };
    let problem = match url.feature() {
        None if url.scheme == "file" => "it is a URL; give the local path without `file://`".to_owned(),
        None => format!("`{}:` is no object store that can be used; those are `s3:`, `gs:` and `az:`", url.scheme),
        Some((feature, false)) => format!("it is a URL, which needs rdd-runtime's feature `{feature}`"),
        Some(_) if url.has_secret() => {
            "a URL may have no password, port, token or signature; those come from the environment".to_owned()
        }
        Some(_) => return Ok(true),
    };
    Err(io::Error::other(problem))
}

/// `path` as an error may show it.
pub(crate) fn shown(path: &Path) -> String {
    match Url::of(path).filter(Url::has_secret) {
        Some(url) => format!("{}://…", url.scheme),
        None => path.display().to_string(),
    }
}
