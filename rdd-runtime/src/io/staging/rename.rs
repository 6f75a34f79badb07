//! The renames that commit a save.

use std::path::Path;
use std::{fs, io};

use crate::base::settings::is_writable_folder;

/// Renames, without replacing what has just appeared at `to` if the system can see to that.
pub(super) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(outcome) = linux::rename_with(from, to, rustix::fs::RenameFlags::NOREPLACE) {
        return outcome;
    }
    fs::rename(from, to)
}

/// Swaps the folders `new` and `target`, in one step if the system can, and otherwise by way of `aside`.
pub(super) fn swap(new: &Path, target: &Path, aside: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(outcome) = linux::rename_with(new, target, rustix::fs::RenameFlags::EXCHANGE) {
        return outcome;
    }
    // Whoever clears the save's folder puts `aside` back if there is no target, so it has that name only while whole.
    aside.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(target, aside)?;
    fs::rename(new, target)?;
    fs::rename(aside, new)
}

/// Fails if `target` could not be renamed, so that the save does not find that out at its end.
pub(super) fn check_replaceable(target: &Path, staging: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    linux::check_movable(target, staging)?;
    if target.is_dir() && !is_writable_folder(target) || !is_writable_folder(staging) {
        return Err(io::Error::other("it is read-only, so it is not replaced"));
    }
    Ok(())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;
    use std::{fs, io};

    use rustix::fs::{AtFlags, CWD, RenameFlags, StatxAttributes, StatxFlags};
    use rustix::io::Errno;

    /// Returns `None` if the file system lacks the flag.
    pub fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> Option<io::Result<()>> {
        match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
            Err(Errno::INVAL | Errno::NOSYS) => None,
            outcome => Some(outcome.map_err(Into::into)),
        }
    }

    pub fn check_movable(target: &Path, staging: &Path) -> io::Result<()> {
        const OVERLAYFS: rustix::fs::FsWord = 0x794c_7630;
        let refuse =
            |what: &str| Err(io::Error::other(format!("it is {what}, which cannot be replaced; save to a new path")));

        let attributes = rustix::fs::statx(CWD, target, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
        let attributes = attributes.map_or(StatxAttributes::empty(), |found| found.stx_attributes);
        let (found, ours) = (target.metadata()?, staging.metadata()?);
        if attributes.contains(StatxAttributes::MOUNT_ROOT) || found.is_dir() && found.dev() != ours.dev() {
            return Err(io::Error::other(
                "it is a mount point, which cannot be replaced; save to a path inside a mounted folder",
            ));
        }
        if attributes.intersects(StatxAttributes::IMMUTABLE | StatxAttributes::APPEND) {
            return refuse("marked immutable or append-only");
        }
        let parent = staging.join("..").metadata()?;
        let is_sticky = parent.mode() & 0o1000 != 0;
        if is_sticky && ![0, found.uid(), parent.uid()].contains(&ours.uid()) {
            return refuse("another user's, in a shared folder");
        }
        // A rename onto a folder that is not empty always fails, and its error shows what else is wrong.
        let is_overlay = rustix::fs::statfs(target).is_ok_and(|system| system.f_type == OVERLAYFS);
        if is_overlay
            && found.is_dir()
            && fs::rename(target, staging).is_err_and(|e| e.kind() == io::ErrorKind::CrossesDevices)
        {
            return refuse("part of the container's image");
        }
        Ok(())
    }
}
