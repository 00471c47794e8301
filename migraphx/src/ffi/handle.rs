//! Ownership of C handles.

/// The only owner of a C object. Whoever passes it to a function that changes the object must have
/// exclusive access, and says so there.
pub(crate) type Owned<T> = binding::Shared<T>;

/// A C object with a destroy function.
pub(crate) trait Object: Sized {
    /// # Safety
    ///
    /// `raw` is a live object that nothing else will destroy.
    unsafe fn adopt(raw: *mut Self) -> Owned<Self>;
}

macro_rules! objects {
    ($($object:ident: $destroy:ident,)+) => {$(
        impl Object for migraphx_sys::$object {
            #[inline]
            unsafe fn adopt(raw: *mut Self) -> Owned<Self> {
                // SAFETY: the caller's promise. Each handle is a box round one C++ value
                // (src/api/api.cpp) with no thread-local state, and what they share with each other
                // is counted by `std::shared_ptr`.
                binding::Shared(unsafe { binding::adopt!(raw, $destroy) })
            }
        }
    )+};
}

objects! {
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
