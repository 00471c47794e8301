//! Reads ONNX models, without their weights.
//!
//! [`check`] follows shapes and small constants through the graph, and tests each node against what
//! MIGraphX's parser assumes. Where MIGraphX would compute a wrong value, it replaces the node.

mod checked;
mod description;
mod graph;
mod modules;
mod ops;
mod tensor;
mod walk;
mod workarounds;

pub use checked::{Checked, check, external_files};
pub use description::{Declared, Description, Dimension, Metadata, describe};
pub use graph::settings::Settings;
pub use tensor::{TensorData, tensor};
