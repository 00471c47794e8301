//! Shapes to and from their C handles.
//!
//! The C API can neither make a tuple nor read its members or a dynamic dimension's range. Those
//! go through a program of one instruction.

use migraphx_sys::{
    const_migraphx_shape_t, migraphx_dynamic_dimension, migraphx_dynamic_dimensions,
    migraphx_shape, migraphx_shape_t, migraphx_shapes_t,
};

use crate::error::Result;
use crate::ffi::mxr::{self, Node};
use crate::ffi::{Owned, call, create, get};
use crate::value::{DataType, DynamicDimension, Operation, Shape};

impl Shape {
    /// Copies a C shape, which stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` is a live shape.
    pub unsafe fn from_raw(raw: const_migraphx_shape_t) -> Result<Self> {
        // SAFETY: the shape is live, and lends its lengths and strides for as long as it is.
        unsafe {
            let data_type = DataType::from_raw(get!(migraphx_shape_type(raw))?)?;
            if data_type == DataType::Tuple || get!(migraphx_shape_dynamic(raw))? {
                return read_through_file(raw);
            }
            let (mut rank, mut steps) = (0, 0);
            let lengths = get!(migraphx_shape_lengths(&raw mut rank, raw))?;
            let strides = get!(migraphx_shape_strides(&raw mut steps, raw))?;
            let copy =
                |start: *const usize, count| Vec::from_iter((0..count).map(|at| *start.add(at)));
            Self::exact(data_type, &copy(lengths, rank), &copy(strides, steps))
        }
    }

    /// Makes a C shape, which the caller frees with `migraphx_shape_destroy`.
    pub fn to_raw(&self) -> Result<migraphx_shape_t> {
        Ok(self.to_handle()?.0.into_raw())
    }

    pub(crate) fn to_handle(&self) -> Result<Owned<migraphx_shape>> {
        if self.data_type() == DataType::Tuple {
            return tuple_handle(self);
        }
        let (element, rank) = (self.data_type().to_raw()?, self.rank());
        if self.is_dynamic() {
            let ranges = dimensions_handle(self.dynamic_dimensions())?;
            // SAFETY: the dimensions are live, and are copied.
            return unsafe { create!(migraphx_shape_create_dynamic(element, ranges.as_raw())) };
        }
        let [lengths, strides] =
            [self.lengths(), self.strides()].map(|all| all.as_ptr().cast_mut());
        // SAFETY: the type is no tuple, and both arrays have `rank` items, which are only read.
        unsafe {
            create!(migraphx_shape_create_with_strides(
                element, lengths, rank, strides, rank
            ))
        }
    }
}

/// # Safety
///
/// `raw` is a live list of shapes.
pub(crate) unsafe fn read_list(raw: migraphx_shapes_t) -> Result<Vec<Shape>> {
    // SAFETY: the list is live and lends its items, and each index is below its size.
    unsafe {
        let count = get!(migraphx_shapes_size(raw))?;
        (0..count)
            .map(|index| Shape::from_raw(get!(migraphx_shapes_get(raw, index))?))
            .collect()
    }
}

pub(crate) fn dimension_handle(
    dimension: &DynamicDimension,
) -> Result<Owned<migraphx_dynamic_dimension>> {
    dimension.check()?;
    let ((min, max), optimals) = (dimension.range().into_inner(), dimension.optimals());
    // SAFETY: each function copies what it is given.
    unsafe {
        let optimals = create!(migraphx_optimals_create(optimals.as_ptr(), optimals.len()))?;
        create!(migraphx_dynamic_dimension_create_min_max_optimals(
            min,
            max,
            optimals.as_raw()
        ))
    }
}

pub(crate) fn dimensions_handle(
    dimensions: &[DynamicDimension],
) -> Result<Owned<migraphx_dynamic_dimensions>> {
    let handles: Vec<_> = dimensions
        .iter()
        .map(dimension_handle)
        .collect::<Result<_>>()?;
    let list = Vec::from_iter(handles.iter().map(|handle| handle.as_raw().cast_const()));
    // SAFETY: the dimensions are live, and are copied.
    unsafe {
        create!(migraphx_dynamic_dimensions_create(
            list.as_ptr(),
            list.len()
        ))
    }
}

fn tuple_handle(tuple: &Shape) -> Result<Owned<migraphx_shape>> {
    let outline = Operation::new("outline")
        .attribute("shape", tuple)
        .to_handle()?;
    let handle = Shape::scalar(DataType::F32)?.to_handle()?;
    // SAFETY: every handle is live and used by this thread alone. The program has one instruction,
    // so it has one output shape, which is copied.
    unsafe {
        let program = create!(migraphx_program_create())?;
        let main = get!(migraphx_program_get_main_module(program.as_raw()))?;
        let inputs = create!(migraphx_instructions_create([].as_ptr(), 0))?;
        create!(migraphx_module_add_instruction(
            main,
            outline.as_raw(),
            inputs.as_raw()
        ))?;
        let shapes = create!(migraphx_program_get_output_shapes(program.as_raw()))?;
        let made = get!(migraphx_shapes_get(shapes.as_raw(), 0))?;
        call!(migraphx_shape_assign_to(handle.as_raw(), made))?;
    }
    Ok(handle)
}

/// # Safety
///
/// `raw` is a live shape.
unsafe fn read_through_file(raw: const_migraphx_shape_t) -> Result<Shape> {
    // SAFETY: the program is new, and copies the name and the shape.
    let program = unsafe {
        let program = create!(migraphx_program_create())?;
        let main = get!(migraphx_program_get_main_module(program.as_raw()))?;
        create!(migraphx_module_add_parameter(main, c"x".as_ptr(), raw))?;
        program
    };
    let bytes = mxr::to_bytes(&program)?;
    let (saved, _) = mxr::decode(&bytes)?;
    let main = Node(&saved).field("modules")?.field("main")?;
    let parameter = main.field("nodes")?.items().next().unwrap_or(main);
    Shape::from_saved(parameter.field("shape")?)
}
