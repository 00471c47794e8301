//! The architectures to compile for.

use std::collections::BTreeSet;

use crate::{
    cargo,
    error::{Error, ErrorKind, Result},
};

/// The list in `GPU_TARGETS`, or else the builder's. The compiler judges the names.
pub(crate) fn select(from_builder: &[String]) -> Result<BTreeSet<String>> {
    let list = match cargo::watched_variable("GPU_TARGETS") {
        Some(list) => list.to_string_lossy().into_owned(),
        None => from_builder.join(";"),
    };
    let archs: BTreeSet<_> = list
        .split(|c: char| matches!(c, ';' | ',') || c.is_whitespace())
        .filter(|name| !name.is_empty())
        .map(str::to_ascii_lowercase)
        .collect();
    if archs.is_empty() {
        return Err(Error::new(
            ErrorKind::BadSetting,
            "no GPU architecture is chosen. Call `Build::archs`, or set GPU_TARGETS to a list such \
             as \"gfx90a;gfx1100\", or to \"native\" for this machine's GPUs.",
        ));
    }
    Ok(archs)
}
