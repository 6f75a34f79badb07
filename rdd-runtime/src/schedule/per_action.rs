//! Values that hold for one action, such as the list of a source's files.

use std::sync::{Arc, Mutex};

use super::Job;
use crate::base::lock;

/// Tells an action from every other of its process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ActionId(pub(super) u64);

/// A value for each running action that has set one. A value is dropped when its action ends, or with
/// this, whichever comes first.
pub(crate) struct PerAction<T>(Arc<Mutex<Vec<(ActionId, T)>>>);

impl<T> Default for PerAction<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> PerAction<T> {
    pub fn get(&self, action: ActionId) -> Option<T> {
        lock(&self.0).iter().rfind(|(owner, _)| *owner == action).map(|(_, value)| value.clone())
    }

    pub fn set(&self, job: &Job, value: T) {
        let (action, values) = (job.id, Arc::downgrade(&self.0));
        lock(&self.0).push((action, value));
        job.at_end(Box::new(move || {
            if let Some(values) = values.upgrade() {
                lock(&values).retain(|(owner, _)| *owner != action);
            }
        }));
    }
}
