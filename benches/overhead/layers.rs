//! MIOpen's calls, as a C program makes them: with every descriptor and the solution kept.

use std::ptr::null_mut;

use rocm::hip::{Device, Stream};
use rocm::miopen::sys::{self, miopenActivationMode_t, miopenStatus_t};
use rocm::miopen::{Activation, Algorithm, Convolution, ConvolutionPlan, Handle, Pass, Tensor};

use crate::harness::Result;

pub(crate) const JOBS: [&str; 2] = ["MIOpen convolution", "MIOpen activation"];
pub(crate) const CALLS: [&str; 2] = [
    "miopenConvolutionForwardImmediate",
    "miopenActivationForward",
];

fn check(status: std::result::Result<miopenStatus_t, sys::LoadError>) -> Result<()> {
    match status? {
        miopenStatus_t::miopenStatusSuccess => Ok(()),
        status => Err(format!("MIOpen failed with {status:?}").into()),
    }
}

/// Gives `measure` each of [`JOBS`] twice: raw, and then ours.
pub(crate) fn each(measure: impl Fn(&mut dyn FnMut() -> Result<()>) -> Result<()>) -> Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let measure = |job: &mut dyn FnMut() -> Result<()>| measure(job).and(Ok(stream.synchronize()?));
    let handle = Handle::new(&stream)?;
    let zeros = |dims| Tensor::<f32>::zeros(&stream, dims);
    let (x, w) = (zeros(&[1, 1, 3, 3])?, zeros(&[1, 1, 2, 2])?);
    let mut y = zeros(&[1, 1, 2, 2])?;

    // A direct solution is one launch, so it leaves us the least room.
    let mut plan =
        ConvolutionPlan::new(&handle, &Convolution::new(), x.descriptor(), w.descriptor())?;
    let mut solutions = plan.solutions(&handle, Pass::Forward)?.into_iter();
    let direct = solutions
        .find(|solution| {
            solution.algorithm() == Algorithm::Direct && solution.workspace_size() == 0
        })
        .ok_or("there is no direct solution")?;
    plan.select(&handle, Pass::Forward, direct)?;

    let owners = [x.descriptor().to_raw()?, w.descriptor().to_raw()?];
    let [large, small] = owners.each_ref().map(|owner| owner.as_raw());
    let [from, filter, to] = [&x, &w, &y].map(|tensor| tensor.as_slice().as_raw().cast());
    let (raw, mut convolution, mut relu) = (handle.as_raw(), null_mut(), null_mut());
    let [one, zero] = [&1f32, &0f32].map(|factor| std::ptr::from_ref(factor).cast());
    // SAFETY: the descriptors are those of the tensors, which only this stream uses.
    unsafe {
        check(sys::miopenCreateConvolutionDescriptor(&mut convolution))?;
        check(sys::miopenCreateActivationDescriptor(&mut relu))?;
        let mode = miopenActivationMode_t::miopenActivationRELU;
        check(sys::miopenSetActivationDescriptor(
            relu, mode, 0.0, 0.0, 0.0,
        ))?;
        measure(&mut || {
            check(sys::miopenConvolutionForwardImmediate(
                raw,
                small,
                filter,
                large,
                from,
                convolution,
                small,
                to,
                null_mut(),
                0,
                direct.id(),
            ))
        })?;
        measure(&mut || Ok(plan.forward(&handle, &x, &w, &mut y)?))?;
        measure(&mut || {
            check(sys::miopenActivationForward(
                raw, relu, one, small, filter, zero, small, to,
            ))
        })?;
        measure(&mut || Ok(Activation::Relu.forward(&handle, &w, &mut y)?))?;
        check(sys::miopenDestroyActivationDescriptor(relu))?;
        check(sys::miopenDestroyConvolutionDescriptor(convolution))
    }
}
