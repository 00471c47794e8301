//! Port of HIP's `hipOccupancyMaxActiveBlocksPerMultiprocessor.cpp`.
//!
//! Its three cases ask about hipcc-compiled host functions. Each also runs on the same kernels
//! compiled by hiprtc, which needs no hipcc.

mod hip_support;

use std::{
    ptr::{null, null_mut},
    sync::LazyLock,
};

use hip_support::{INVALID_VALUE, Outcome, expect, host_functions, returned};
use hip_sys::{hipError_t, hipOccupancyMaxActiveBlocksPerMultiprocessor};
use rocm::hip::{CompileOptions, Device, ErrorKind, Module, Occupancy, Out};

testkit::suite![
    argument_validation,
    range_validation,
    template_invocation,
    argument_validation_of_a_module_kernel,
    range_validation_of_a_module_kernel,
    template_invocation_of_a_module_kernel,
];

const DEFAULT_BLOCK_SIZE: u32 = 32;

static MODULE: LazyLock<Module> = LazyLock::new(|| {
    let source = r#"
        extern "C" __global__ void store_one(float* target) { *target = 1.0f; }
        template <typename T> __global__ void store_one_of(T* target) { *target = 1; }"#;
    let options = CompileOptions::new().name_expression("store_one_of<int>");
    Module::compile_with(Device::new(0).unwrap(), source, &options).unwrap()
});

fn check_arguments(occupancy: Occupancy) -> Outcome {
    for shared_memory in [0, usize::MAX] {
        let no_threads = occupancy.shared_memory(shared_memory).max_active_blocks(0);
        assert_eq!(no_threads.unwrap_err().kind(), ErrorKind::InvalidValue);
    }
    let with_flags = occupancy.disable_caching_override(true);
    assert!(with_flags.max_active_blocks(DEFAULT_BLOCK_SIZE)? > 0);
    Ok(())
}

fn check_range(occupancy: Occupancy) -> Outcome {
    let properties = Device::new(0)?.properties()?;
    let block_size = occupancy.max_potential_block_size()?.block_size;
    for shared_memory in [0, properties.shared_memory_per_block()] {
        let blocks = occupancy
            .shared_memory(shared_memory)
            .max_active_blocks(block_size)?;
        assert!(blocks > 0);
        assert!(blocks * block_size <= properties.max_threads_per_multiprocessor());
    }
    Ok(())
}

fn argument_validation() -> Outcome {
    let function = host_functions::plain();
    let occupancy = function.occupancy(Device::new(0)?);
    let block_size = occupancy
        .max_potential_block_size()?
        .block_size
        .try_into()?;
    let ask = hipOccupancyMaxActiveBlocksPerMultiprocessor;
    // SAFETY: the function is a registered kernel, and HIP checks for null.
    let without_function = unsafe {
        expect(
            INVALID_VALUE,
            ask(null_mut(), function.as_raw(), block_size, 0),
        );
        // The safe API clamps this size, so HIP's own answer to it is checked here.
        expect(INVALID_VALUE, ask(&mut 0, function.as_raw(), 0, usize::MAX));
        returned(ask(&mut 0, null(), block_size, 0))
    };
    let allowed = [INVALID_VALUE, hipError_t::hipErrorInvalidDeviceFunction];
    assert!(allowed.contains(&without_function), "{without_function:?}");
    check_arguments(occupancy)
}

fn range_validation() -> Outcome {
    check_range(host_functions::plain().occupancy(Device::new(0)?))
}

fn template_invocation() -> Outcome {
    let occupancy = host_functions::template().occupancy(Device::new(0)?);
    assert!(occupancy.max_active_blocks(DEFAULT_BLOCK_SIZE)? > 0);
    Ok(())
}

fn argument_validation_of_a_module_kernel() -> Outcome {
    check_arguments(MODULE.kernel::<(Out<f32>,)>("store_one")?.occupancy())
}

fn range_validation_of_a_module_kernel() -> Outcome {
    check_range(MODULE.kernel::<(Out<f32>,)>("store_one")?.occupancy())
}

fn template_invocation_of_a_module_kernel() -> Outcome {
    let kernel = MODULE.kernel::<(Out<i32>,)>("store_one_of<int>")?;
    assert!(kernel.occupancy().max_active_blocks(DEFAULT_BLOCK_SIZE)? > 0);
    Ok(())
}
