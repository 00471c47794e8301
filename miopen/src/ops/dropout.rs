//! Dropout.

use std::ffi::c_void;

use binding::{Owned, call, create, ensure};
use miopen_sys::{miopenDropoutDescriptor, miopenHandle_t, miopenRNGType_t};

use super::operation::{Operand, Operation};
use super::require;
use super::reserve::{Origin, Reserve};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

const GENERATOR: miopenRNGType_t = miopenRNGType_t::MIOPEN_RNG_PSEUDO_XORWOW;

/// The kernel has a generator for each thread, in up to this many blocks of this many threads.
const MAX_BLOCKS: usize = 64;
const BLOCK: usize = 256;

/// Zeroes a random share of a packed `f32` or `f16` tensor, and scales the rest to keep the mean.
#[doc(alias = "miopenDropoutDescriptor_t")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dropout {
    rate: f32,
}

/// One checked problem.
struct Problem {
    dropout: Owned<miopenDropoutDescriptor>,
    rate: f32,
    row: RawTensorDescriptor,
    len: usize,
    /// The room that MIOpen asks for, and the part of it that this problem's threads use.
    state_bytes: usize,
    used_state_bytes: usize,
}

impl Dropout {
    /// Drops each element with probability `rate`, from 0 to 1.
    pub fn new(rate: f32) -> Self {
        Self { rate }
    }

    /// Computes `y`, and keeps the mask for [`backward`](Self::backward).
    ///
    /// The mask depends only on `seed` and the size, so pass a new seed at every step. (MIOpen
    /// never advances its generators, and would otherwise drop the same elements each time.)
    #[doc(alias = "miopenDropoutForward", alias = "miopenSetDropoutDescriptor")]
    #[doc(
        alias = "miopenDropoutGetStatesSize",
        alias = "miopenDropoutGetReserveSpaceSize"
    )]
    pub fn forward_training<'a, T: Element>(
        &self,
        handle: &Handle,
        seed: u64,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "dropout forward", |operation| {
            require::same("y", y.descriptor(), x.descriptor())?;
            let problem = self.problem(handle, "x", x.descriptor())?;
            let (dropout, row) = (problem.dropout.as_raw(), problem.row.as_raw());
            let mut states = handle.workspace(problem.state_bytes)?;
            reserve.fill(handle, self.origin(x.descriptor()), |mask| {
                let operands = [
                    Operand::input("x", x),
                    Operand::output("y", y),
                    Operand::scratch("the reserve", mask),
                    Operand::scratch("the workspace", &mut *states),
                ];
                // SAFETY: the tensors have the size of `row`, the mask has a byte for each element,
                // and the states have the room that MIOpen asked for.
                operation.run(operands, |raw, [x, y, mask, states]| unsafe {
                    call!(miopenSetDropoutDescriptor(
                        dropout,
                        raw,
                        self.rate,
                        states,
                        problem.used_state_bytes,
                        seed,
                        false,
                        false,
                        GENERATOR
                    ))?;
                    problem.attach(raw, states)?;
                    call!(miopenDropoutForward(
                        raw,
                        dropout,
                        row,
                        row,
                        x,
                        row,
                        y,
                        mask,
                        problem.len
                    ))
                })
            })
        })
    }

    /// Computes `dx` with the mask of the forward pass.
    #[doc(alias = "miopenDropoutBackward")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
        reserve: &Reserve,
    ) -> Result<()> {
        let (dy, dx) = (dy.into(), dx.into());
        Operation::perform(handle, "dropout backward", |operation| {
            require::same("dx", dx.descriptor(), dy.descriptor())?;
            let problem = self.problem(handle, "dy", dy.descriptor())?;
            let (dropout, row) = (problem.dropout.as_raw(), problem.row.as_raw());
            let mask = reserve.filled_by(&self.origin(dy.descriptor()))?;
            let mut states = handle.workspace(problem.state_bytes)?;
            let operands = [
                Operand::input("dy", dy),
                Operand::output("dx", dx),
                Operand::saved("the reserve", mask),
                Operand::scratch("the workspace", &mut *states),
            ];
            // SAFETY: as in the forward pass. The kernel only reads the mask, and loads its states
            // without using them.
            operation.run(operands, |raw, [dy, dx, mask, states]| unsafe {
                problem.attach(raw, states)?;
                call!(miopenDropoutBackward(
                    raw,
                    dropout,
                    row,
                    row,
                    dy,
                    row,
                    dx,
                    mask,
                    problem.len
                ))
            })
        })
    }

    fn origin(&self, x: &TensorDescriptor) -> Origin {
        let order = Vec::from_iter(x.memory_order());
        Origin::new("dropout", x, (self.rate.to_bits(), order), x.len())
    }

    fn problem(&self, handle: &Handle, name: &str, x: &TensorDescriptor) -> Result<Problem> {
        ensure!(
            (0.0..=1.0).contains(&self.rate),
            InvalidValue,
            "the rate is {}, but must be from 0 to 1",
            self.rate
        );
        require::data_type(x, require::FLOATS)?;
        require::packed(name, x)?;
        x.require_indexable()?;
        let mut state_bytes = 0;
        // SAFETY: the handle is alive, and the pointer is to a local.
        let ask = |raw| unsafe { call!(miopenDropoutGetStatesSize(raw, &mut state_bytes)) };
        handle.bound.query(ask)?;
        Ok(Problem {
            // SAFETY: the functions are a pair.
            dropout: unsafe {
                create!(
                    miopenCreateDropoutDescriptor(),
                    miopenDestroyDropoutDescriptor
                )
            }?,
            rate: self.rate,
            row: require::raw(x.data_type(), &[1, x.len()])?,
            len: x.len(),
            state_bytes,
            used_state_bytes: state_bytes / MAX_BLOCKS * x.len().div_ceil(BLOCK).min(MAX_BLOCKS),
        })
    }
}

impl Problem {
    /// Points the descriptor at states without seeding them. The seed that it records is always
    /// 0, since MIOpen adds an entry to its kernel cache for each one that it sees.
    ///
    /// # Safety
    /// `handle` is alive, and `states` has `state_bytes` of device memory.
    unsafe fn attach(&self, handle: miopenHandle_t, states: *mut c_void) -> Result<()> {
        // SAFETY: the descriptor is ours, and the caller vouches for the rest.
        unsafe {
            call!(miopenRestoreDropoutDescriptor(
                self.dropout.as_raw(),
                handle,
                self.rate,
                states,
                self.used_state_bytes,
                0,
                false,
                false,
                GENERATOR
            ))
        }
    }
}
