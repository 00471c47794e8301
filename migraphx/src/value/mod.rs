//! What programs take and give: element types, shapes, arguments and operators.

mod argument;
mod checked;
mod data_type;
mod inputs;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operation;
pub(crate) mod parameter;
mod saved_form;
mod shape;
pub(crate) mod shape_handle;

pub use argument::Argument;
pub(crate) use argument::{Storage, data_of, zeroed_words};
pub use data_type::{DataType, Element};
pub use inputs::{Inputs, InputsIter};
pub(crate) use operation::Value;
pub use operation::{Attribute, Operation};
pub use parameter::Parameter;
pub(crate) use saved_form::saved_tensor;
pub use shape::{DynamicDimension, Shape};
