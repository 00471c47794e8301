//! The parser's options, as far as they change what a model means.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// What MIGraphX will be told when it parses the model. `None` is a dynamic dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Dimensions that replace the declared ones, by input name.
    pub input_dimensions: BTreeMap<String, Vec<Option<usize>>>,
    /// What a symbolic dimension becomes.
    pub default_dimension: Option<usize>,
    /// The room for a loop's outputs when its trip count is not a constant.
    pub default_loop_iterations: u32,
    /// The most room that any loop's outputs get.
    pub limit_loop_iterations: u32,
    /// Where external data lies, if not beside the model.
    pub external_data: Option<PathBuf>,
}

impl Default for Settings {
    /// MIGraphX's own defaults.
    fn default() -> Self {
        Self {
            input_dimensions: BTreeMap::new(),
            default_dimension: Some(1),
            default_loop_iterations: 10,
            limit_loop_iterations: u16::MAX.into(),
            external_data: None,
        }
    }
}
