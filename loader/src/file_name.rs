//! The versions in libraries' file names.

use crate::{component::Component, version::leading_numbers};

/// The version numbers in `file_name` (there may be none) if it names the library `stem`.
pub(crate) fn numbers_in_name(stem: &str, file_name: &str) -> Option<Vec<u32>> {
    if cfg!(windows) {
        numbers_in_dll_name(stem, file_name)
    } else {
        numbers_in_so_name(stem, file_name)
    }
}

fn numbers_in_so_name(stem: &str, file_name: &str) -> Option<Vec<u32>> {
    match file_name
        .strip_prefix("lib")?
        .strip_prefix(stem)?
        .strip_prefix(".so")?
    {
        "" => Some(Vec::new()),
        suffix => {
            Some(leading_numbers(suffix.strip_prefix('.')?)).filter(|numbers| !numbers.is_empty())
        }
    }
}

fn numbers_in_dll_name(stem: &str, file_name: &str) -> Option<Vec<u32>> {
    let file_name = file_name.to_ascii_lowercase();
    let suffix = file_name
        .strip_prefix(&stem.to_ascii_lowercase())?
        .strip_suffix(".dll")?;
    match suffix.strip_prefix('_') {
        Some(major) => Some(vec![major.parse().ok()?]),
        // HIP gained a number in its name with version 6.
        None if suffix.is_empty() => Some(if stem == Component::Hip.stem() {
            vec![5]
        } else {
            vec![]
        }),
        // Each number has a 0 in front, however long it is: 7.13 is 07013.
        None => {
            let (major, minor) = suffix.split_at_checked(2)?;
            Some(vec![major.parse().ok()?, minor.parse().ok()?])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn linux_names() {
        assert_eq!(numbers_in_so_name("hiprtc", "libhiprtc.so"), Some(vec![]));
        assert_eq!(
            numbers_in_so_name("hiprtc", "libhiprtc.so.7.2.53211-abc"),
            Some(vec![7, 2, 53211])
        );
        for other in ["libhiprtc-builtins.so.6", "libhiprtc.so.bak", "libhiprtc.a"] {
            assert_eq!(numbers_in_so_name("hiprtc", other), None, "{other}");
        }
    }

    #[test]
    fn windows_names() {
        assert_eq!(
            numbers_in_dll_name("amdhip64", "AMDHIP64_7.DLL"),
            Some(vec![7])
        );
        assert_eq!(
            numbers_in_dll_name("amdhip64", "amdhip64.dll"),
            Some(vec![5])
        );
        assert_eq!(
            numbers_in_dll_name("hiprtc", "hiprtc0604.dll"),
            Some(vec![6, 4])
        );
        assert_eq!(
            numbers_in_dll_name("hiprtc", "hiprtc07013.dll"),
            Some(vec![7, 13])
        );
        assert_eq!(numbers_in_dll_name("MIOpen", "MIOpen.dll"), Some(vec![]));
        assert_eq!(
            numbers_in_dll_name("hiprtc", "hiprtc-builtins0604.dll"),
            None
        );
    }
}
