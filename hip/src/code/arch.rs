//! Keeps unknown architectures from hiprtc 6.
//!
//! When its compiler rejects an architecture's name, hiprtc 6 goes on with an object that it has
//! freed, and crashes. Later versions return an error, so this list need not grow.

use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};

/// Processors without their `gfx`, with the features that they take.
const PROCESSORS: [(&str, &[&str]); 3] = [
    ("906 908 90a 942 950 9-4-generic", &["sramecc", "xnack"]),
    (
        "801 810 900 902 904 909 90c 1010 1011 1012 1013 9-generic 10-1-generic",
        &["xnack"],
    ),
    (
        "700 701 702 703 704 705 802 803 805 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 \
         1103 1150 1151 1152 1153 1200 1201 10-3-generic 11-generic 12-generic",
        &[],
    ),
];

/// The processors that are taken to need HIP 6.4.
const LATE: [&str; 3] = ["950", "1153", "9-4-generic"];

pub(super) fn check(arch: &str) -> Result<()> {
    let Some(version) = hip_sys::library()
        .ok()
        .and_then(|hip| hip.version())
        .filter(|version| version.major() < 7)
    else {
        return Ok(());
    };
    let installed = || {
        Device::all()
            .into_iter()
            .flatten()
            .any(|device| device.arch().is_ok_and(|own| own == arch))
    };
    if is_known(arch, version.minor() >= 4) || installed() {
        return Ok(());
    }
    let message = format!(
        "HIP {version} cannot compile for {arch:?}; architectures look like gfx1100 or gfx90a:xnack-"
    );
    Err(Error::new(ErrorKind::Compile, message))
}

fn is_known(arch: &str, late_too: bool) -> bool {
    let mut parts = arch.split(':');
    let Some(processor) = parts.next().and_then(|name| name.strip_prefix("gfx")) else {
        return false;
    };
    let listed = PROCESSORS
        .iter()
        .find(|(names, _)| names.split(' ').any(|name| name == processor));
    listed.is_some_and(|(_, features)| {
        (late_too || !LATE.contains(&processor))
            && parts.all(|feature| {
                feature
                    .strip_suffix(['+', '-'])
                    .is_some_and(|name| features.contains(&name))
            })
    })
}
