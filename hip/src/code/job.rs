//! All that goes into one compilation.

use std::collections::{BTreeMap, BTreeSet};

/// The source and the settings, as the compiler gets them.
pub(super) struct Job {
    pub(super) source: String,
    pub(super) file_name: String,
    pub(super) arch: String,
    /// Without the architecture.
    pub(super) options: Vec<String>,
    /// Whether `#include` also looks in the installation's own header folder.
    pub(super) system_headers: bool,
    /// Names and texts.
    pub(super) headers: Vec<(String, String)>,
    pub(super) name_expressions: BTreeSet<String>,
}

/// What the compiler gives.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Output {
    pub(super) code: Vec<u8>,
    pub(super) log: String,
    pub(super) lowered_names: BTreeMap<String, String>,
}
