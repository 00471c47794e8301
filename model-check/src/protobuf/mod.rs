//! Reading and changing protobuf files without holding their weights.

pub(crate) mod edit;
pub(crate) mod source;
pub(crate) mod wire;
