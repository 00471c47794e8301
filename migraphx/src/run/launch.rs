//! The C calls that both kinds of run share.

use std::ptr::NonNull;

use hip::{Device, Queue};
use migraphx_sys::{migraphx_arguments, migraphx_program_parameters_t};

use crate::error::Result;
use crate::ffi::{Owned, create, read};
use crate::program::Program;
use crate::value::{Shape, data_of};

/// Starts a run that follows the queue's work so far, and precedes what is put on it next.
///
/// # Safety
///
/// The program is compiled for `gpu` on this device, and the caller has exclusive use of it and
/// holds the registry. The map fits it, and its memory stays valid until the queue has passed the run.
pub(crate) unsafe fn run_on(
    queue: &Queue,
    device: Device,
    program: &Program,
    map: migraphx_program_parameters_t,
) -> Result<Owned<migraphx_arguments>> {
    let (stream, stream_type) = (queue.as_raw().cast(), c"ihipStream_t".as_ptr());
    // SAFETY: the caller's promise. MIGraphX compares the name with that of the stream's type.
    unsafe {
        create!(migraphx_program_run_async(
            program.as_raw(),
            map,
            stream,
            stream_type
        ))
    }
    .inspect_err(|_| {
        // MIGraphX works on a stream of its own, and joins the queue only if it gets to the end.
        let _ = device.synchronize();
    })
}

/// The shape and the memory of the result for the output that is declared so.
///
/// # Safety
///
/// The results are those of a program that has this output.
#[inline]
pub(super) unsafe fn read_result(
    results: &Owned<migraphx_arguments>,
    index: usize,
    declared: &Shape,
) -> Result<(Shape, NonNull<[u8]>)> {
    // SAFETY: a run has a result for each output. The list lends it, and it lends its shape.
    unsafe {
        let result = read!(migraphx_arguments_get(results.as_raw(), index))?;
        let actual = read!(migraphx_argument_shape(result))?;
        // MIGraphX asserts that the shapes agree. Where it does not, the size keeps us in bounds.
        let is_as_declared =
            declared.is_definite() && read!(migraphx_shape_bytes(actual))? == declared.bytes();
        let shape = if is_as_declared {
            declared.clone()
        } else {
            Shape::from_raw(actual)?
        };
        let data = data_of(result, &shape)?;
        Ok((shape, data))
    }
}
