//! An example's input: the user's files, or else its built-in sample.

use std::path::PathBuf;

use rdd_runtime::RddContext;
use tempfile::TempDir;

pub struct Input {
    pub paths: Vec<PathBuf>,
    _sample: Option<TempDir>,
}

impl Input {
    /// With no `paths`, writes `sample` to a temporary folder, which is then the only path.
    pub fn new(cx: &RddContext, paths: Vec<PathBuf>, sample: &[(&str, &str)]) -> crate::Result<Self> {
        if !paths.is_empty() {
            return Ok(Self { paths, _sample: None });
        }
        let folder = tempfile::Builder::new().prefix("rdd-sample-").tempdir()?;
        sample.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        // All processes of a cluster must read the same files.
        Ok(Self { paths: vec![cx.once(|| folder.path().to_owned())?], _sample: Some(folder) })
    }
}
