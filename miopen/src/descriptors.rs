//! The C descriptors that a handle keeps between calls, since making one costs a tenth of a launch.

use std::cell::{Cell, RefCell};

use binding::{Owned, call, create};
use miopen_sys::{miopenActivationDescriptor, miopenActivationMode_t, miopenTensorDescriptor_t};

use crate::element::DataType;
use crate::error::Result;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor};

/// More sizes than most networks have.
const MAX_ROWS: usize = 32;

pub(crate) struct Descriptors {
    activation: Owned<miopenActivationDescriptor>,
    /// The mode and the bits of the three parameters that it was last set to.
    function: Cell<Option<(miopenActivationMode_t, [u64; 3])>>,
    rows: RefCell<Vec<((DataType, usize), RawTensorDescriptor)>>,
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
            function: Cell::default(),
            rows: RefCell::default(),
        })
    }

    /// The descriptor of a mode with its alpha, beta and gamma. It is valid until the next call.
    #[inline(always)]
    pub(crate) fn activation(
        &self,
        (mode, [alpha, beta, gamma]): (miopenActivationMode_t, [f64; 3]),
    ) -> Result<*mut miopenActivationDescriptor> {
        let raw = self.activation.as_raw();
        let wanted = Some((mode, [alpha.to_bits(), beta.to_bits(), gamma.to_bits()]));
        if self.function.take() != wanted {
            // SAFETY: the descriptor is the handle's, which no other thread can use.
            unsafe { call!(miopenSetActivationDescriptor(raw, mode, alpha, beta, gamma)) }?;
        }
        self.function.set(wanted);
        Ok(raw)
    }

    /// The descriptor of `[1, len]`. It is valid until the next call.
    #[inline]
    pub(crate) fn row(&self, data_type: DataType, len: usize) -> Result<miopenTensorDescriptor_t> {
        if let Some((_, row)) = self
            .rows
            .borrow()
            .iter()
            .find(|(key, _)| *key == (data_type, len))
        {
            return Ok(row.as_raw());
        }
        self.new_row(data_type, len)
    }

    #[cold]
    fn new_row(&self, data_type: DataType, len: usize) -> Result<miopenTensorDescriptor_t> {
        let mut rows = self.rows.borrow_mut();
        let row = TensorDescriptor::new(data_type, &[1, len])?.to_raw()?;
        rows.insert(0, ((data_type, len), row));
        rows.truncate(MAX_ROWS);
        Ok(rows[0].1.as_raw())
    }
}
