//! The C descriptors that a handle keeps between calls, since making one costs a tenth of a launch.

use std::cell::RefCell;
use std::collections::VecDeque;

use binding::{Owned, create};
use miopen_sys::{miopenActivationDescriptor, miopenTensorDescriptor_t};

use crate::element::DataType;
use crate::error::Result;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor};

/// More sizes than most networks have.
const MAX_ROWS: usize = 32;

pub(crate) struct Descriptors {
    /// Each call sets it anew.
    pub(crate) activation: Owned<miopenActivationDescriptor>,
    rows: RefCell<VecDeque<((DataType, usize), RawTensorDescriptor)>>,
}

impl Descriptors {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            // SAFETY: the functions are a pair.
            activation: unsafe {
                create!(
                    miopenCreateActivationDescriptor(),
                    miopenDestroyActivationDescriptor
                )
            }?,
            rows: RefCell::default(),
        })
    }

    /// The descriptor of `[1, len]`. It is valid until the next call.
    pub(crate) fn row(&self, data_type: DataType, len: usize) -> Result<miopenTensorDescriptor_t> {
        let mut rows = self.rows.borrow_mut();
        if let Some((_, row)) = rows.iter().find(|(key, _)| *key == (data_type, len)) {
            return Ok(row.as_raw());
        }
        let row = TensorDescriptor::new(data_type, &[1, len])?.to_raw()?;
        rows.push_front(((data_type, len), row));
        rows.truncate(MAX_ROWS);
        Ok(rows[0].1.as_raw())
    }
}
