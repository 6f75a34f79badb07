//! Rows that outlive a restart of the cluster.

use std::path::Path;

use super::Rdd;
use super::stored::{Decoded, Whole};
use crate::base::{Data, Site};
use crate::plan::{Barrier, Checkpoint, Plan, Purpose};
use crate::schedule::StageOutput;

impl<T: Data> Rdd<'_, T> {
    /// The same rows, which the first action stores, so that a restarted job need not compute them.
    ///
    /// On a cluster whose launch has a name, as under `rdd-launch`, they are written below `dir`,
    /// which all processes must share. A restart reads them from there if it has the same binary, arguments,
    /// folder and settings, has had the same results from its earlier actions, and has the same lineage
    /// over the same files. Otherwise it computes them again. No other launch reads them, so remove `dir`
    /// afterwards. Elsewhere, no restart can follow: the rows are only stored as a shuffle's are, and
    /// nothing is written to `dir`.
    ///
    /// Two checkpoints that differ only in what their closures capture need a `dir` each, or the second
    /// is an error.
    ///
    /// # Examples
    /// ```
    /// # use rdd_runtime::prelude::*;
    /// # let cx = RddContext::new()?;
    /// # let temporary = tempfile::tempdir().unwrap();
    /// # let dir = temporary.path();
    /// let costly = cx.range(0..4).map(|n| n * n).checkpoint(dir.join("checkpoints"));
    /// assert_eq!(costly.sum()?, 14);
    /// # Ok::<(), rdd_runtime::Error>(())
    /// ```
    #[track_caller]
    pub fn checkpoint(&self, dir: impl AsRef<Path>) -> Self {
        let site = Site::caller("checkpoint");
        let storing = self.to_at(site);
        let checkpoint = Checkpoint::new(site, dir.as_ref());
        let stored = Barrier::partitioned(Purpose::Store, vec![self.plan.clone()], move |job, _| {
            let blocks = checkpoint.restore_or_compute(job, &storing.plan, &|| storing.store(job))?;
            StageOutput::of_partitions(job, blocks)
        });
        let plan = Plan::new(self.runtime(), &[site], &[], |inputs| Ok(inputs[0].clone())).reading_from(&stored);
        Decoded::<T, Whole>::from_stretches(plan, move |_, partition, visit| stored.get().read(partition, visit))
            .into_rdd()
    }
}
