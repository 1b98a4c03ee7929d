//! What the sandbox needs to know from the operating system.

pub(crate) use platform::*;

/// The memory that this process holds. None where there is no `/proc`.
pub(crate) fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod platform {
    use std::fs::{DirBuilder, Metadata};
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    use std::path::Path;

    pub fn create_private_folder(path: &Path) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub fn only_user_can_write(metadata: &Metadata) -> bool {
        // SAFETY: `geteuid` takes nothing and cannot fail.
        metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
    }

    /// As under `ulimit -v`.
    pub fn address_space_is_limited() -> bool {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::fs::Metadata;
    use std::path::Path;

    pub fn create_private_folder(path: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(path)
    }

    /// A user's profile is private by its inherited access list.
    pub fn only_user_can_write(_: &Metadata) -> bool {
        true
    }

    pub fn address_space_is_limited() -> bool {
        false
    }
}
