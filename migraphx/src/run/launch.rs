//! The C calls that both kinds of run share.

use std::ptr::NonNull;

use hip::{Device, Queue};
use migraphx_sys::{
    migraphx_arguments, migraphx_program_parameter_shapes, migraphx_program_parameters,
    migraphx_program_parameters_t,
};

use crate::error::Result;
use crate::ffi::{Owned, c_string, call, create, get, read};
use crate::program::Program;
use crate::value::{Parameter, Shape, data_of};

/// The memory of each parameter of one program. Between runs it holds stale pointers, which nothing
/// follows.
pub(super) struct ParameterMap {
    arguments: Owned<migraphx_program_parameters>,
    /// MIGraphX compares an argument that shares its parameter's shape by one pointer.
    shapes: Owned<migraphx_program_parameter_shapes>,
}

impl ParameterMap {
    pub(super) fn new(program: &Program) -> Result<Self> {
        // SAFETY: the program is live, and is only read.
        unsafe {
            Ok(Self {
                arguments: create!(migraphx_program_parameters_create())?,
                shapes: create!(migraphx_program_get_parameter_shapes(program.as_raw()))?,
            })
        }
    }

    pub(super) fn as_raw(&self) -> migraphx_program_parameters_t {
        self.arguments.as_raw()
    }

    /// `layout` is the parameter's own shape, unless that is dynamic.
    pub(super) fn point(
        &mut self,
        parameter: &Parameter,
        layout: &Shape,
        data: *mut u8,
    ) -> Result<()> {
        let name = c_string(parameter.name())?;
        let chosen = parameter.shape().is_dynamic().then(|| layout.to_handle());
        let (map, shapes, name) = (self.as_raw(), self.shapes.as_raw(), name.as_ptr());
        // SAFETY: the name is a parameter's. The map copies it and the argument, and neither call
        // follows the pointer.
        unsafe {
            let chosen = chosen.transpose()?;
            let shape = match &chosen {
                Some(chosen) => chosen.as_raw(),
                None => get!(migraphx_program_parameter_shapes_get(shapes, name))?,
            };
            let value = create!(migraphx_argument_create(shape, data.cast()))?;
            call!(migraphx_program_parameters_add(map, name, value.as_raw()))
        }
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
    let (program, stream, kind) = (program.as_raw(), queue.as_raw(), c"ihipStream_t".as_ptr());
    // SAFETY: the caller's promise. MIGraphX compares the name with that of the stream's type.
    unsafe {
        create!(migraphx_program_run_async(
            program,
            map,
            stream.cast(),
            kind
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
