//! The C calls that both kinds of run share.

use std::ffi::c_void;

use hip::{Device, Queue};
use migraphx_sys::{
    const_migraphx_argument_t, migraphx_arguments, migraphx_program_parameters,
    migraphx_program_parameters_t, migraphx_shape,
};

use crate::argument::borrowing_handle;
use crate::error::Result;
use crate::program::Program;
use crate::raw::{Owned, c_string, call, create, get};
use crate::shape::Shape;

/// Points an entry of a map, to which the caller has exclusive access, at `data`.
pub(super) fn add_to_map(
    map: &Owned<migraphx_program_parameters>,
    name: &str,
    shape: &Shape,
    data: *mut c_void,
) -> Result<()> {
    let (name, argument) = (c_string(name)?, borrowing_handle(shape, data)?);
    // SAFETY: the map copies the name and the argument, and does not follow the pointer.
    unsafe {
        call!(migraphx_program_parameters_add(
            map.as_ptr(),
            name.as_ptr(),
            argument.as_ptr()
        ))
    }
}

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

/// The shape that one of a program's results had last, which saves reading it again.
#[derive(Default)]
pub(super) struct LastShape(Option<(Shape, Owned<migraphx_shape>)>);

impl LastShape {
    /// # Safety
    ///
    /// `result` is a live argument.
    #[inline]
    pub(super) unsafe fn read(&mut self, result: const_migraphx_argument_t) -> Result<Shape> {
        // SAFETY: the argument lends its shape, and the other shape is owned.
        unsafe {
            let raw = get!(migraphx_argument_shape(result))?;
            if let Some((shape, handle)) = &self.0
                && get!(migraphx_shape_equal(raw, handle.as_ptr()))?
            {
                return Ok(shape.clone());
            }
            let shape = Shape::from_raw(raw)?;
            // Sharing MIGraphX's own copy can make the next comparison one of pointers.
            let handle = shape.to_handle()?;
            call!(migraphx_shape_assign_to(handle.as_ptr(), raw))?;
            self.0 = Some((shape.clone(), handle));
            Ok(shape)
        }
    }
}
