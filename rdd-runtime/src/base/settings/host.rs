//! What the machine offers.

use std::fs;
use std::path::{Path, PathBuf};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The smaller of RAM and this process's cgroup limit, in bytes.
pub fn memory() -> usize {
    const IF_UNKNOWN: u64 = 2 << 30;
    let wanted = sysinfo::RefreshKind::nothing().with_memory(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let ram = sysinfo::System::new_with_specifics(wanted).map_or(IF_UNKNOWN, |system| system.total_memory());
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = limited(ram, Path::new("/sys/fs/cgroup"), &membership);
    limit.try_into().unwrap_or(usize::MAX)
}

/// Lowers `ram` to the tightest limit on the cgroups in `membership` or on any above them.
fn limited(ram: u64, mount: &Path, membership: &str) -> u64 {
    let limit_files = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, names): (_, &[_]) = match controllers {
            "" => (mount.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let folders = Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(group));
        Some(folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect::<Vec<_>>())
    };
    // "max", which means no limit, does not parse.
    let read = |file: PathBuf| fs::read_to_string(file).ok()?.trim().parse::<u64>().ok();
    membership.lines().filter_map(limit_files).flatten().filter_map(read).fold(ram, u64::min)
}

/// The temporary folder or `/var/tmp`: the first that can be written, and on disk if one is, since spilling
/// to memory frees nothing.
pub fn spill_dir() -> PathBuf {
    let folders = [std::env::temp_dir(), PathBuf::from("/var/tmp")];
    let mut writable = folders.iter().filter(|folder| is_writable_folder(folder));
    let on_disk = writable.clone().find(|folder| !is_in_memory(folder));
    on_disk.or_else(|| writable.next()).unwrap_or(&folders[0]).clone()
}

pub fn is_writable_folder(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Access, AtFlags, CWD, accessat};
        if accessat(CWD, path, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS).is_err() {
            return false;
        }
    }
    path.is_dir()
}

#[cfg(target_os = "linux")]
fn is_in_memory(folder: &Path) -> bool {
    const TMPFS: rustix::fs::FsWord = 0x0102_1994;
    rustix::fs::statfs(folder).is_ok_and(|system| system.f_type == TMPFS)
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    const RAM: u64 = 64 << 30;

    fn limit_with(membership: &str, files: &[(&str, &str)]) -> u64 {
        let mount = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let file = mount.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, content).unwrap();
        }
        limited(RAM, mount.path(), membership)
    }

    #[test]
    fn memory_follows_the_tightest_cgroup() {
        let nested = [("pods/memory.max", "268435456\n"), ("pods/job/memory.max", "max\n")];
        assert_eq!(limit_with("0::/pods/job\n", &nested), 256 << 20);
        assert_eq!(limit_with("0::/\n", &[("memory.max", "1048576\n")]), 1 << 20);
        let version_1 = [("memory/job/memory.limit_in_bytes", "536870912\n")];
        assert_eq!(limit_with("5:cpu:/other\n4:memory:/job\n0::/\n", &version_1), 512 << 20);
    }

    #[test]
    fn memory_is_ram_without_a_lower_limit() {
        assert_eq!(limit_with("0::/job\n", &[("job/memory.max", "max\n")]), RAM);
        assert_eq!(limit_with("4:memory:/\n", &[("memory/memory.limit_in_bytes", "9223372036854771712\n")]), RAM);
        assert_eq!(limit_with("", &[]), RAM);
    }
}
