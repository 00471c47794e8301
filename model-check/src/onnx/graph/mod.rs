//! A model as it is read, and what is known of its values.

pub(crate) mod call;
pub(crate) mod external;
pub(crate) mod inputs;
pub(crate) mod proto;
pub(crate) mod settings;
pub(crate) mod store;
pub(crate) mod value;
