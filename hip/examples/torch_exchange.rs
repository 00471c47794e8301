//! The Rust half of `torch_exchange.py`, which loads it and checks the results.

use std::ffi::c_void;
use std::panic::catch_unwind;
use std::ptr::null_mut;

use hip::dlpack::{Tensor, sys::DLManagedTensorVersioned};
use hip::{Device, Module, Out, Stream};

/// Runs `work` with PyTorch's stream, and prints what goes wrong.
///
/// # Safety
/// `stream` is a stream of device 0 that is never destroyed, as PyTorch's are not.
unsafe fn with_stream<R>(
    stream: *mut c_void,
    work: impl FnOnce(&Stream) -> hip::Result<R> + std::panic::UnwindSafe,
) -> Option<R> {
    // SAFETY: the caller vouches for the stream.
    let run = || work(&unsafe { Stream::borrow_raw(Device::new(0)?, stream.cast()) });
    catch_unwind(run)
        .ok()?
        .inspect_err(|error| eprintln!("{error}"))
        .ok()
}

/// A new matrix of `rows` by 1,024 sevens, or null. `address` is told where it is.
///
/// # Safety
/// As for `with_stream`, and `address` can be written.
#[unsafe(no_mangle)]
unsafe extern "C" fn sevens(
    stream: *mut c_void,
    rows: usize,
    address: *mut *mut f32,
) -> *mut DLManagedTensorVersioned {
    let offer = |theirs: &Stream| {
        let ours = Stream::new(theirs.device())?;
        let mut matrix = ours.zeros(rows * 1024)?;
        ours.fill(&mut matrix, 7.0)?;
        // SAFETY: the caller vouches for the place.
        unsafe { address.write(matrix.as_raw()) };
        Ok(Tensor::new(matrix, &[rows, 1024], theirs)?.into_raw())
    };
    // SAFETY: the caller vouches for the stream.
    unsafe { with_stream(stream, offer) }.unwrap_or(null_mut())
}

/// Takes over a tensor of floats, and doubles it in place on a stream of our own.
///
/// # Safety
/// As for `with_stream`, and the tensor is ready on that stream.
#[unsafe(no_mangle)]
unsafe extern "C" fn twice(stream: *mut c_void, tensor: *mut DLManagedTensorVersioned) -> bool {
    const SOURCE: &str = r#"extern "C" __global__ void twice(float* values, size_t n) {
        size_t i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) values[i] *= 2;
    }"#;
    let double = |theirs: &Stream| {
        // SAFETY: the caller vouches for the tensor.
        let tensor = unsafe { Tensor::from_raw(tensor, theirs) }?;
        assert!(tensor.is_contiguous());
        let (mut values, ours) = (tensor.into_buffer::<f32>()?, Stream::new(theirs.device())?);
        let kernel =
            Module::compile(ours.device(), SOURCE)?.kernel::<(Out<f32>, usize)>("twice")?;
        let n = values.len();
        // SAFETY: the kernel touches the first `n` elements.
        unsafe { kernel.launch(&ours, kernel.config_for(n)?, (&mut values, n)) }
    };
    // SAFETY: the caller vouches for the stream.
    unsafe { with_stream(stream, double) }.is_some()
}
