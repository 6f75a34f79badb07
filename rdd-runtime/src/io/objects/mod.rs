//! Sources and saves whose paths are URLs.

mod commit;
mod lease;
mod read;
mod save;
mod target;
mod walk;

pub(super) use read::{MARGIN, has_room_beside, open};
pub(super) use save::save;
pub(super) use walk::Urls;
