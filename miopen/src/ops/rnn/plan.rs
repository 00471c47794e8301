//! A recurrent network for one shape of batch.

use std::ffi::c_int;

use binding::{Owned, call, ensure, int};
use hip::{Device, DeviceBuffer};
use miopen_sys::{miopenRNNDescriptor, miopenTensorDescriptor_t};

use super::capture::Launches;
use super::network::Rnn;
use crate::element::DataType;
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::require;
use crate::ops::reserve::Origin;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor};

/// An [`Rnn`] for one shape of batch on one device, in `f32` or `f16`. All tensors are contiguous.
///
/// ```no_run
/// use miopen::{RnnCell, DataType, Handle, Rnn, RnnInputs, RnnPlan, RnnStateMut, Tensor};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let handle = Handle::new(&stream)?;
/// let (steps, batch) = (20, 8);
/// let plan = RnnPlan::new(&handle, &Rnn::new(RnnCell::Lstm, 16, 32), DataType::F32, steps, batch)?;
///
/// let zeros = |descriptor| Tensor::<f32>::zeros_like(&stream, descriptor);
/// let (x, w) = (zeros(plan.input())?, zeros(plan.weights())?);
/// let (mut y, mut last) = (zeros(plan.output())?, zeros(plan.state())?);
/// plan.forward(&handle, RnnInputs::new(&x, &w), &mut y, RnnStateMut::hidden(&mut last))?;
/// # Ok::<(), miopen::Error>(())
/// ```
#[derive(Debug)]
#[doc(
    alias = "miopenGetRNNWorkspaceSize",
    alias = "miopenGetRNNTrainingReserveSize"
)]
pub struct RnnPlan {
    pub(super) rnn: Rnn,
    pub(super) device: Device,
    input: TensorDescriptor,
    output: TensorDescriptor,
    state: TensorDescriptor,
    weights: TensorDescriptor,
    pub(super) raw: Owned<miopenRNNDescriptor>,
    pub(super) raw_state: RawTensorDescriptor,
    pub(super) raw_weights: RawTensorDescriptor,
    pub(super) input_steps: Steps,
    pub(super) output_steps: Steps,
    pub(super) workspace_bytes: usize,
    pub(super) reserve_bytes: usize,
    pub(super) origin: Origin,
    pub(super) launches: Launches,
    /// Stands in for a missing first hidden state, without which MIOpen also leaves out its bias.
    pub(super) zero_state: DeviceBuffer<u8>,
}

/// A C descriptor for each time step, as the array that MIOpen takes.
#[derive(Debug)]
pub(super) struct Steps {
    list: Vec<miopenTensorDescriptor_t>,
    _distinct: Vec<RawTensorDescriptor>,
}

// SAFETY: the list only points at the descriptors that move with it.
unsafe impl Send for Steps {}

impl Steps {
    fn new(data_type: DataType, batches: &[usize], width: usize) -> Result<Self> {
        let (mut list, mut distinct) = (Vec::new(), Vec::new());
        for run in batches.chunk_by(usize::eq) {
            let step = require::raw(data_type, &[run[0], width])?;
            list.resize(list.len() + run.len(), step.as_raw());
            distinct.push(step);
        }
        Ok(Self {
            list,
            _distinct: distinct,
        })
    }

    pub(super) fn as_ptr(&self) -> *const miopenTensorDescriptor_t {
        self.list.as_ptr()
    }

    /// There are no more steps than elements of the input, so this fits.
    pub(super) fn count(&self) -> c_int {
        self.list.len() as c_int
    }
}

impl RnnPlan {
    /// A plan for sequences of equal length. The input is `[steps, batch, input_size]`.
    pub fn new(
        handle: &Handle,
        rnn: &Rnn,
        data_type: DataType,
        steps: usize,
        batch: usize,
    ) -> Result<Self> {
        TensorDescriptor::new(data_type, &[steps, batch, rnn.input_size])
            .and_then(|input| input.require_indexable())
            .and_then(|()| {
                Self::build(handle, rnn, data_type, &vec![batch; steps], &[steps, batch])
            })
            .map_err(|error| error.context("RNN"))
    }

    /// A plan for sequences of different lengths, longest first.
    ///
    /// `batches` says how many are still running at each step. The input has their rows, step
    /// after step, as `[rows, input_size]`.
    pub fn packed(
        handle: &Handle,
        rnn: &Rnn,
        data_type: DataType,
        batches: &[usize],
    ) -> Result<Self> {
        let rows = batches
            .iter()
            .fold(0, |rows: usize, &batch| rows.saturating_add(batch));
        Self::build(handle, rnn, data_type, batches, &[rows]).map_err(|error| error.context("RNN"))
    }

    fn build(
        handle: &Handle,
        rnn: &Rnn,
        data_type: DataType,
        batches: &[usize],
        rows: &[usize],
    ) -> Result<Self> {
        handle.bound.forbid_capture("making a plan")?;
        let weights = TensorDescriptor::new(data_type, &[rnn.weight_count()?])?;
        require::data_type(&weights, require::FLOATS)?;
        ensure!(
            batches.last() > Some(&0) && batches.is_sorted_by(usize::ge),
            InvalidValue,
            "the batches are {batches:?}, but there must be some, none may be 0, and they must not grow"
        );
        let sequence = |width| TensorDescriptor::new(data_type, &[rows, &[width]].concat());
        let (input, output) = (sequence(rnn.input_size)?, sequence(rnn.output_size())?);
        input.require_indexable()?;
        output.require_indexable()?;
        let state = TensorDescriptor::new(
            data_type,
            &[rnn.layers * rnn.directions, batches[0], rnn.hidden_size],
        )?;

        let (raw, raw_state, raw_weights) =
            (rnn.to_raw(data_type)?, state.to_raw()?, weights.to_raw()?);
        let input_steps = Steps::new(data_type, batches, rnn.input_size)?;
        let (steps, list) = (input_steps.count(), input_steps.as_ptr());
        let (mut workspace_bytes, mut reserve_bytes, mut weight_bytes) = (0, 0, 0);
        // SAFETY: the list has `steps` live descriptors, at least one, and the rest are locals.
        handle.bound.query(|handle| unsafe {
            call!(miopenGetRNNWorkspaceSize(
                handle,
                raw.as_raw(),
                steps,
                list,
                &mut workspace_bytes
            ))?;
            call!(miopenGetRNNTrainingReserveSize(
                handle,
                raw.as_raw(),
                steps,
                list,
                &mut reserve_bytes
            ))?;
            call!(miopenGetRNNParamsSize(
                handle,
                raw.as_raw(),
                *list,
                &mut weight_bytes,
                data_type.as_raw()
            ))?;
            // This makes the two-dimensional descriptor that the passes expect.
            call!(miopenGetRNNParamsDescriptor(
                handle,
                raw.as_raw(),
                *list,
                raw_weights.as_raw(),
                data_type.as_raw()
            ))
        })?;
        ensure!(
            weight_bytes == weights.len() * data_type.size(),
            NotSupported,
            "this MIOpen wants {weight_bytes} bytes of weights, not {weights}"
        );
        int(
            "the number of values in the reserve",
            reserve_bytes.max(workspace_bytes) / data_type.size(),
        )?;

        Ok(Self {
            rnn: *rnn,
            device: handle.device(),
            input,
            output,
            state,
            weights,
            raw,
            raw_state,
            raw_weights,
            input_steps,
            output_steps: Steps::new(data_type, batches, rnn.output_size())?,
            workspace_bytes,
            reserve_bytes,
            zero_state: handle.stream().zeros(state.len() * data_type.size())?,
            launches: Launches::of(rnn, batches),
            origin: Origin::new("an RNN", &input, (rnn, batches), reserve_bytes),
        })
    }

    /// The descriptor of `x` and `dx`.
    pub fn input(&self) -> &TensorDescriptor {
        &self.input
    }

    /// The descriptor of `y` and `dy`: the input's, ending in `directions * hidden_size`.
    pub fn output(&self) -> &TensorDescriptor {
        &self.output
    }

    /// The descriptor of each state: `[layers * directions, batch, hidden_size]`.
    pub fn state(&self) -> &TensorDescriptor {
        &self.state
    }

    /// The descriptor of `w` and `dw`, one vector. See [`Rnn::weight_range`].
    pub fn weights(&self) -> &TensorDescriptor {
        &self.weights
    }
}
