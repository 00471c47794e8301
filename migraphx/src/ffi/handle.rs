//! Ownership of C handles.

use migraphx_sys as sys;

/// A C object with a destroy function.
pub(crate) trait Destroy {
    /// # Safety
    ///
    /// The caller owns `raw`, and does not use it again.
    unsafe fn destroy(raw: *mut Self);
}

macro_rules! destroy {
    ($($object:ident: $function:ident,)+) => {$(
        impl Destroy for sys::$object {
            #[inline]
            unsafe fn destroy(raw: *mut Self) {
                // SAFETY: the caller owns the object. The function is a `delete`, so it cannot fail.
                let _ = unsafe { sys::$function(raw) };
            }
        }
    )+};
}

destroy! {
    migraphx_argument: migraphx_argument_destroy,
    migraphx_arguments: migraphx_arguments_destroy,
    migraphx_compile_options: migraphx_compile_options_destroy,
    migraphx_dynamic_dimension: migraphx_dynamic_dimension_destroy,
    migraphx_dynamic_dimensions: migraphx_dynamic_dimensions_destroy,
    migraphx_experimental_custom_op: migraphx_experimental_custom_op_destroy,
    migraphx_file_options: migraphx_file_options_destroy,
    migraphx_instruction: migraphx_instruction_destroy,
    migraphx_instructions: migraphx_instructions_destroy,
    migraphx_modules: migraphx_modules_destroy,
    migraphx_onnx_options: migraphx_onnx_options_destroy,
    migraphx_operation: migraphx_operation_destroy,
    migraphx_optimals: migraphx_optimals_destroy,
    migraphx_program: migraphx_program_destroy,
    migraphx_program_parameter_shapes: migraphx_program_parameter_shapes_destroy,
    migraphx_program_parameters: migraphx_program_parameters_destroy,
    migraphx_quantize_fp8_options: migraphx_quantize_fp8_options_destroy,
    migraphx_quantize_int8_options: migraphx_quantize_int8_options_destroy,
    migraphx_quantize_op_names: migraphx_quantize_op_names_destroy,
    migraphx_shape: migraphx_shape_destroy,
    migraphx_shapes: migraphx_shapes_destroy,
    migraphx_target: migraphx_target_destroy,
    migraphx_tf_options: migraphx_tf_options_destroy,
}

/// The only owner of a C object.
#[derive(Debug)]
pub(crate) struct Owned<T: Destroy>(*mut T);

// SAFETY: each handle is a `new`-allocated box round one C++ value (src/api/api.cpp). None keeps
// thread-local state, and what they share with each other is counted by `std::shared_ptr`.
unsafe impl<T: Destroy> Send for Owned<T> {}
// SAFETY: a shared `Owned` only gives out its pointer. Whoever passes that to a function that
// changes the object must have exclusive access, and says so there.
unsafe impl<T: Destroy> Sync for Owned<T> {}

impl<T: Destroy> Owned<T> {
    /// # Safety
    ///
    /// `raw` is a live object that nothing else will destroy.
    pub(crate) unsafe fn new(raw: *mut T) -> Self {
        Self(raw)
    }

    pub(crate) fn as_ptr(&self) -> *mut T {
        self.0
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made this the only owner.
        unsafe { T::destroy(self.0) }
    }
}
