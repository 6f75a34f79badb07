//! What is stored of a plan's rows, so that their next reader need not compute them.

use std::sync::Arc;

use super::Placement;
use super::barrier::Partitioned;
use super::cache::Cache;
use crate::base::Result;
use crate::schedule::{Job, PerAction, StageOutput, wait_for};

/// All pairs of one input of a shuffle by key, by partition and bucket.
pub(crate) struct ShuffleOutput {
    pub placement: Placement,
    pub stored: StageOutput,
    /// The number of the input's pairs, with any that a filter has kept out of `stored`.
    pub rows: u64,
}

impl Partitioned for ShuffleOutput {
    fn outputs(&self) -> Vec<&StageOutput> {
        vec![&self.stored]
    }
}

#[derive(Default)]
pub(crate) struct Reusable {
    pub cache: Cache,
    /// Whether the plan's rows are cached or a shuffle's output. Any other rows may differ in the next action.
    is_lasting: bool,
    /// The plan's pairs, as joins and groupings have shuffled them, if `is_lasting`.
    lasting_shuffles: parking_lot::Mutex<Vec<Arc<ShuffleOutput>>>,
    /// The shuffled pairs if the rows are not lasting. Only readers in the same action find these.
    passing_shuffles: PerAction<Vec<Arc<ShuffleOutput>>>,
}

impl Reusable {
    pub(super) fn lasting() -> Arc<Self> {
        Arc::new(Self { is_lasting: true, ..Self::default() })
    }

    /// Whether a shuffle of the plan's pairs in this action is likely to have only one reader.
    pub fn is_single_use(&self, job: &Job) -> bool {
        !self.is_lasting && self.passing_shuffles.get(job.id).is_none()
    }

    /// The plan's pairs, shuffled by `placement`. `write` shuffles them unless that has been done.
    pub fn find_or_shuffle(
        &self,
        job: &Job,
        placement: &Placement,
        write: &dyn Fn() -> Result<ShuffleOutput>,
    ) -> Result<Arc<ShuffleOutput>> {
        let find_or_write = |known: &mut Vec<Arc<ShuffleOutput>>| {
            if let Some(output) = known.iter().find(|output| output.placement == *placement) {
                return Ok(output.clone());
            }
            let output = Arc::new(write()?);
            job.agree()?;
            known.push(output.clone());
            Ok(output)
        };
        if self.is_lasting {
            return find_or_write(&mut *wait_for(&self.lasting_shuffles, &|| job.poll())?);
        }
        let mut known = self.passing_shuffles.get(job.id).unwrap_or_default();
        let output = find_or_write(&mut known)?;
        self.passing_shuffles.set(job, known);
        Ok(output)
    }

    pub fn clear(&self) {
        self.cache.clear();
        self.lasting_shuffles.lock().clear();
    }
}
