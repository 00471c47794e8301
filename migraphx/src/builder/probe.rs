//! Finds the shape of an instruction before it is added.
//!
//! The C API gives the shape only of a program's last instruction, and cannot remove one. So each
//! is tried in a program of its own first.

use migraphx_sys::{
    migraphx_instruction, migraphx_instructions, migraphx_module_t, migraphx_operation,
};

use crate::error::{ErrorKind, Result};
use crate::ffi::{Owned, c_string, create, get};
use crate::value::Shape;

pub(super) fn list<'a>(
    instructions: impl IntoIterator<Item = &'a Owned<migraphx_instruction>>,
) -> Result<Owned<migraphx_instructions>> {
    let pointers: Vec<_> = instructions
        .into_iter()
        .map(|handle| handle.as_raw().cast_const())
        .collect();
    // SAFETY: the handles are live, and the references in them are copied but not followed.
    unsafe {
        create!(migraphx_instructions_create(
            pointers.as_ptr(),
            pointers.len()
        ))
    }
}

/// # Safety
///
/// The caller has exclusive use of the module, which has no return and no parameter of this name.
pub(super) unsafe fn parameter(
    module: migraphx_module_t,
    name: &str,
    shape: &Shape,
) -> Result<Owned<migraphx_instruction>> {
    let (name, shape) = (c_string(name)?, shape.to_handle()?);
    // SAFETY: the caller's promise. The module copies the name and the shape.
    unsafe {
        create!(migraphx_module_add_parameter(
            module,
            name.as_ptr(),
            shape.as_raw()
        ))
    }
}

/// # Safety
///
/// The caller has exclusive use of the module, which has no return yet. The inputs and the
/// sub-modules are live, and suit the operator as far as MIGraphX asserts it.
pub(super) unsafe fn append(
    module: migraphx_module_t,
    operation: &Owned<migraphx_operation>,
    inputs: &Owned<migraphx_instructions>,
    modules: &[migraphx_module_t],
) -> Result<Owned<migraphx_instruction>> {
    let (operation, inputs) = (operation.as_raw(), inputs.as_raw());
    // SAFETY: the caller's promise. The array of modules is only read.
    unsafe {
        if modules.is_empty() {
            create!(migraphx_module_add_instruction(module, operation, inputs))
        } else {
            let modules = create!(migraphx_modules_create(
                modules.as_ptr().cast_mut(),
                modules.len()
            ))?;
            create!(migraphx_module_add_instruction_with_mod_args(
                module,
                operation,
                inputs,
                modules.as_raw()
            ))
        }
    }
    .map_err(|error| error.meaning(ErrorKind::InvalidProgram))
}

/// # Safety
///
/// As `append`, for inputs of these shapes. The sub-modules are only read.
pub(super) unsafe fn result_shape(
    operation: &Owned<migraphx_operation>,
    inputs: &[Shape],
    modules: &[migraphx_module_t],
) -> Result<Shape> {
    // SAFETY: the program is this call's own and its parameters have different names. With no
    // return, its one output is the instruction added last.
    unsafe {
        let program = create!(migraphx_program_create())?;
        let main = get!(migraphx_program_get_main_module(program.as_raw()))?;
        let stand_in = |(index, shape): (usize, &Shape)| parameter(main, &index.to_string(), shape);
        let inputs = inputs
            .iter()
            .enumerate()
            .map(stand_in)
            .collect::<Result<Vec<_>>>()?;
        append(main, operation, &list(&inputs)?, modules)?;
        let shapes = create!(migraphx_program_get_output_shapes(program.as_raw()))?;
        Shape::from_raw(get!(migraphx_shapes_get(shapes.as_raw(), 0))?)
    }
}
