//! MIOpen and MIGraphX, whose kernels come from OpenCL, HIP and rocBLAS's assembly.

use std::ffi::CStr;
use std::ptr::null;

use migraphx_sys::*;
use miopen_sys::*;
use testkit::{Rng, Trial};

use crate::gpu::{Buffer, Status, ok, output};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["libraries" => miopen_activation, miopen_convolution, migraphx_program]
}

impl Status for miopenStatus_t {
    const SUCCESS: Self = Self::miopenStatusSuccess;
}

impl Status for migraphx_status {
    const SUCCESS: Self = Self::migraphx_status_success;
}

const ONE: *const std::ffi::c_void = std::ptr::from_ref(&1f32).cast();
const ZERO: *const std::ffi::c_void = std::ptr::from_ref(&0f32).cast();

fn random(length: usize) -> Vec<f32> {
    let mut rng = Rng::new(length as u64);
    (0..length).map(|_| rng.signed_unit()).collect()
}

#[track_caller]
fn assert_close(actual: &[f32], expected: impl Fn(usize) -> f32) {
    for (index, &actual) in actual.iter().enumerate() {
        assert!(
            (actual - expected(index)).abs() < 1e-5,
            "element {index} is {actual}, not {}",
            expected(index)
        );
    }
}

fn tensor([n, c, h, w]: [i32; 4]) -> miopenTensorDescriptor_t {
    // SAFETY: the descriptor is created before it is set.
    unsafe {
        let descriptor = output(|descriptor| miopenCreateTensorDescriptor(descriptor));
        ok(miopenSet4dTensorDescriptor(
            descriptor,
            miopenDataType_t::miopenFloat,
            n,
            c,
            h,
            w,
        ));
        descriptor
    }
}

fn miopen_activation() {
    let (values, shape) = (random(2 * 3 * 5 * 7), tensor([2, 3, 5, 7]));
    let (x, y) = (Buffer::new(&values), Buffer::<f32>::fresh(values.len()));
    // SAFETY: the handles are live, and the buffers have the descriptor's size.
    unsafe {
        let handle = output(|handle| miopenCreate(handle));
        let activation = output(|activation| miopenCreateActivationDescriptor(activation));
        ok(miopenSetActivationDescriptor(
            activation,
            miopenActivationMode_t::miopenActivationLOGISTIC,
            0.0,
            0.0,
            0.0,
        ));
        ok(miopenActivationForward(
            handle, activation, ONE, shape, x.pointer, ZERO, shape, y.pointer,
        ));
    }
    assert_close(&y.read(), |index| 1.0 / (1.0 + (-values[index]).exp()));
}

fn miopen_convolution() {
    // In the default mode, a Find that has been done before gives only the best algorithm.
    testkit::isolated(
        &[("MIOPEN_FIND_MODE", "NORMAL")],
        check_convolution_algorithms,
    );
}

/// Every algorithm that MIOpen offers, for 4 filters of 3 x 3 over 3 channels of 8 x 8.
fn check_convolution_algorithms() {
    let (image, filters) = (random(3 * 8 * 8), random(4 * 3 * 3 * 3));
    let expected = |index: usize| {
        let (filter, row, column) = (index / 36, index / 6 % 6, index % 6);
        (0..27)
            .map(|tap| {
                filters[filter * 27 + tap]
                    * image[tap / 9 * 64 + (row + tap / 3 % 3) * 8 + column + tap % 3]
            })
            .sum()
    };
    let [x_shape, w_shape, y_shape] = [[1, 3, 8, 8], [4, 3, 3, 3], [1, 4, 6, 6]].map(tensor);
    let (x, w, new_y) = (Buffer::new(&image), Buffer::new(&filters), || {
        Buffer::<f32>::fresh(4 * 6 * 6)
    });
    // SAFETY: the handles are live, and the buffers have the sizes that MIOpen is told.
    unsafe {
        let handle = output(|handle| miopenCreate(handle));
        let convolution = output(|convolution| miopenCreateConvolutionDescriptor(convolution));
        ok(miopenInitConvolutionDescriptor(
            convolution,
            miopenConvolutionMode_t::miopenConvolution,
            0,
            0,
            1,
            1,
            1,
            1,
        ));
        let size = output(|size| {
            miopenConvolutionForwardGetWorkSpaceSize(
                handle,
                w_shape,
                x_shape,
                convolution,
                y_shape,
                size,
            )
        });
        let workspace = Buffer::<u8>::fresh(size).pointer;
        let mut found = [miopenConvAlgoPerf_t::default(); 4];
        let count = output(|count| {
            miopenFindConvolutionForwardAlgorithm(
                handle,
                x_shape,
                x.pointer,
                w_shape,
                w.pointer,
                convolution,
                y_shape,
                new_y().pointer,
                4,
                count,
                found.as_mut_ptr(),
                workspace,
                size,
                false,
            )
        });
        assert!(count >= 2, "both a direct kernel and GEMM apply");
        for result in &found[..count as usize] {
            let (y, algorithm) = (new_y(), result.__bindgen_anon_1.fwd_algo);
            ok(miopenConvolutionForward(
                handle,
                ONE,
                x_shape,
                x.pointer,
                w_shape,
                w.pointer,
                convolution,
                algorithm,
                ZERO,
                y_shape,
                y.pointer,
                workspace,
                size,
            ));
            assert_close(&y.read(), expected);
        }
    }
}

/// `tanh(a · b)` on the `gpu` target: a rocBLAS kernel, then one that MIGraphX generates.
fn migraphx_program() {
    if std::env::var("WITH_ROCM_RELEASE").as_deref() == Ok("7") {
        testkit::skip("Debian has no MIGraphX for ROCm 7");
    }
    let (mut a, mut b) = (random(5 * 7), random(7 * 9));
    // SAFETY: the handles are live, the inputs have their shapes' sizes, and the result is 5 x 9.
    let result = unsafe {
        let program = output(|program| migraphx_program_create(program));
        let module = output(|module| migraphx_program_get_main_module(module, program));
        let parameters = output(|parameters| migraphx_program_parameters_create(parameters));
        let inputs =
            [(c"a", [5, 7], &mut a), (c"b", [7, 9], &mut b)].map(|(name, mut lengths, values)| {
                let float = migraphx_shape_datatype_t::migraphx_shape_float_type;
                let shape =
                    output(|shape| migraphx_shape_create(shape, float, lengths.as_mut_ptr(), 2));
                let argument = output(|argument| {
                    migraphx_argument_create(argument, shape, values.as_mut_ptr().cast())
                });
                ok(migraphx_program_parameters_add(
                    parameters,
                    name.as_ptr(),
                    argument,
                ));
                output(|input| migraphx_module_add_parameter(input, module, name.as_ptr(), shape))
                    .cast_const()
            });
        let add = |name: &CStr, inputs: &[const_migraphx_instruction_t]| {
            let operation =
                output(|operation| migraphx_operation_create(operation, name.as_ptr(), null()));
            let inputs =
                output(|list| migraphx_instructions_create(list, inputs.as_ptr(), inputs.len()));
            output(|result| migraphx_module_add_instruction(result, module, operation, inputs))
                .cast_const()
        };
        add(c"tanh", &[add(c"dot", &inputs)]);

        let options = output(|options| migraphx_compile_options_create(options));
        ok(migraphx_compile_options_set_offload_copy(options, true));
        ok(migraphx_program_compile(
            program,
            output(|target| migraphx_target_create(target, c"gpu".as_ptr())),
            options,
        ));
        let results = output(|results| migraphx_program_run(results, program, parameters));
        let result = output(|result| migraphx_arguments_get(result, results, 0));
        std::slice::from_raw_parts(
            output(|bytes| migraphx_argument_buffer(bytes, result)).cast::<f32>(),
            5 * 9,
        )
    };
    assert_close(result, |index| {
        (0..7)
            .map(|k| a[index / 9 * 7 + k] * b[k * 9 + index % 9])
            .sum::<f32>()
            .tanh()
    });
}
