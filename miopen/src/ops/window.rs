//! The geometry that convolution and pooling share.

use std::ffi::c_int;

use binding::{ensure, int};

use crate::error::Result;
use crate::tensor::{Layout, RawTensorDescriptor, TensorDescriptor};

/// A setting with one value for each spatial dimension, or one for them all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PerAxis(Vec<usize>);

impl PerAxis {
    pub(super) fn new(values: &[usize]) -> Self {
        Self(values.to_vec())
    }

    /// The value for each spatial dimension of `x`. All fit an `int`.
    pub(super) fn resolve(
        &self,
        name: &str,
        least: usize,
        x: &TensorDescriptor,
    ) -> Result<Vec<usize>> {
        ensure!(
            (3..=5).contains(&x.rank()),
            ShapeMismatch,
            "x is {x}, but must have a batch, channels and 1 to 3 spatial dimensions"
        );
        let (values, count) = (&self.0, x.rank() - 2);
        ensure!(
            values.len() == 1 || values.len() == count,
            ShapeMismatch,
            "the {name} is {values:?}, but {x} has {count} spatial dimensions"
        );
        for &value in values {
            ensure!(
                value >= least,
                InvalidValue,
                "the {name} is {values:?}, but must be at least {least}"
            );
            int(name, value)?;
        }
        Ok(values.iter().copied().cycle().take(count).collect())
    }
}

/// How many places a window of `span` has along an axis. MIOpen would round none up to one.
pub(super) fn positions(input: usize, span: usize, padding: usize, stride: usize) -> Result<usize> {
    let padded = input.saturating_add(padding.saturating_mul(2));
    int("the padded input", padded)?;
    ensure!(
        span <= padded,
        ShapeMismatch,
        "the window spans {span} elements, but the padded input has {padded}"
    );
    Ok((padded - span) / stride + 1)
}

/// Resolved values as MIOpen takes them. It has no 1D case, so that gets a height of `neutral`.
pub(super) fn ints(values: &[usize], neutral: usize) -> Vec<c_int> {
    let height = (values.len() == 1).then_some(&neutral);
    height
        .into_iter()
        .chain(values)
        .map(|&value| value as c_int)
        .collect()
}

/// The C descriptor of a tensor that has `layout`, with a height of 1 in the 1D case.
///
/// MIOpen guesses the layout from the strides, so those of the dimensions of 1 are made regular.
pub(super) fn raw(tensor: &TensorDescriptor, layout: Layout) -> Result<RawTensorDescriptor> {
    let mut dims = tensor.lengths().to_vec();
    if dims.len() == 3 {
        dims.insert(2, 1);
    }
    TensorDescriptor::with_layout(tensor.data_type(), &dims, layout)?.to_raw()
}
