//! `catch/unit/occupancy`.

use std::ptr::{null, null_mut};

use hip_sys::*;
use rocm::hip::{ErrorKind, HostFunction, Kernel, Occupancy, Out};

use crate::{hip_support::host_functions, kernels::Kernels, support::*};

ports! {
    "occupancy/hipModuleOccupancyMaxActiveBlocksPerMultiprocessor.cc":
        Safe module_occupancy_max_active_blocks_per_multiprocessor_positive_range_validation,
        Raw module_occupancy_max_active_blocks_per_multiprocessor_negative_parameters;
    "occupancy/hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags.cc":
        Safe module_occupancy_max_active_blocks_per_multiprocessor_with_flags_positive_range_validation,
        Raw module_occupancy_max_active_blocks_per_multiprocessor_with_flags_negative_parameters;
    "occupancy/hipModuleOccupancyMaxPotentialBlockSize.cc":
        Safe module_occupancy_max_potential_block_size_positive_range_validation,
        Raw module_occupancy_max_potential_block_size_negative_parameters;
    "occupancy/hipModuleOccupancyMaxPotentialBlockSizeWithFlags.cc":
        Safe module_occupancy_max_potential_block_size_with_flags_positive_range_validation,
        Raw module_occupancy_max_potential_block_size_with_flags_negative_parameters;
    "occupancy/hipOccupancyMaxActiveBlocksPerMultiprocessor.cc":
        Safe occupancy_max_active_blocks_per_multiprocessor_positive_range_validation,
        Safe occupancy_max_active_blocks_per_multiprocessor_positive_template_invocation;
    "occupancy/hipOccupancyMaxPotentialBlockSize.cc":
        Safe occupancy_max_potential_block_size_positive_range_validation,
        Safe occupancy_max_potential_block_size_positive_template_invocation,
        Raw occupancy_max_potential_block_size_negative_parameters;
    "occupancy/hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags.cc":
        Safe occupancy_max_active_blocks_per_multiprocessor_with_flags_valid_args,
        Raw occupancy_max_active_blocks_per_multiprocessor_with_flags_invalid_args;
}

fn module_kernel() -> Kernel<(Out<i32>,)> {
    Kernels::on(device()).0.kernel("increment").unwrap()
}

fn block_size_is_in_range(occupancy: Occupancy) -> Outcome {
    let properties = device().properties()?;
    let most = properties.max_threads_per_block();
    let crowded = occupancy.shared_memory(properties.shared_memory_per_block());
    for occupancy in [occupancy, crowded.block_size_limit(most)] {
        let best = occupancy.max_potential_block_size()?;
        assert!((1..=most).contains(&best.block_size), "{best:?}");
        let threads = best.min_grid_size.checked_mul(best.block_size);
        assert!(threads > Some(0), "{best:?}");
    }
    Ok(())
}

fn active_blocks_are_in_range(occupancy: Occupancy) -> Outcome {
    let properties = device().properties()?;
    for bytes in [0, properties.shared_memory_per_block()] {
        let occupancy = occupancy.shared_memory(bytes);
        let block_size = occupancy.max_potential_block_size()?.block_size;
        let threads = occupancy.max_active_blocks(block_size)? * block_size;
        assert!((1..=properties.max_threads_per_multiprocessor()).contains(&threads));
    }
    Ok(())
}

fn module_occupancy_max_active_blocks_per_multiprocessor_positive_range_validation() -> Outcome {
    active_blocks_are_in_range(module_kernel().occupancy())
}

fn module_occupancy_max_active_blocks_per_multiprocessor_with_flags_positive_range_validation()
-> Outcome {
    active_blocks_are_in_range(module_kernel().occupancy().disable_caching_override(false))
}

fn module_occupancy_max_potential_block_size_positive_range_validation() -> Outcome {
    block_size_is_in_range(module_kernel().occupancy())
}

fn module_occupancy_max_potential_block_size_with_flags_positive_range_validation() -> Outcome {
    block_size_is_in_range(module_kernel().occupancy().disable_caching_override(false))
}

fn module_occupancy_max_active_blocks_per_multiprocessor_negative_parameters() {
    let kernel = module_kernel();
    refused(
        ErrorKind::InvalidValue,
        kernel.occupancy().max_active_blocks(0),
    );
    let ask = hipModuleOccupancyMaxActiveBlocksPerMultiprocessor;
    // SAFETY: the kernel is alive, and HIP checks for null.
    unsafe { expect(INVALID_VALUE, ask(null_mut(), kernel.as_raw(), 256, 0)) };
}

fn module_occupancy_max_active_blocks_per_multiprocessor_with_flags_negative_parameters() {
    let kernel = module_kernel();
    let occupancy = kernel.occupancy().disable_caching_override(false);
    refused(ErrorKind::InvalidValue, occupancy.max_active_blocks(0));
    let ask = hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags;
    // SAFETY: the kernel is alive, and HIP checks for null and checks the flags.
    unsafe {
        expect(INVALID_VALUE, ask(null_mut(), kernel.as_raw(), 256, 0, 0));
        expect(INVALID_VALUE, ask(&mut 0, kernel.as_raw(), 256, 0, 2));
    }
}

fn module_occupancy_max_potential_block_size_negative_parameters() {
    let (kernel, ask) = (module_kernel(), hipModuleOccupancyMaxPotentialBlockSize);
    // SAFETY: the kernel is alive, and HIP checks for null.
    unsafe {
        expect(
            INVALID_VALUE,
            ask(null_mut(), &mut 0, kernel.as_raw(), 0, 0),
        );
        expect(
            INVALID_VALUE,
            ask(&mut 0, null_mut(), kernel.as_raw(), 0, 0),
        );
    }
}

fn module_occupancy_max_potential_block_size_with_flags_negative_parameters() {
    let (kernel, ask) = (
        module_kernel(),
        hipModuleOccupancyMaxPotentialBlockSizeWithFlags,
    );
    // SAFETY: the kernel is alive, and HIP checks for null and checks the flags.
    unsafe {
        expect(
            INVALID_VALUE,
            ask(null_mut(), &mut 0, kernel.as_raw(), 0, 0, 0),
        );
        expect(
            INVALID_VALUE,
            ask(&mut 0, null_mut(), kernel.as_raw(), 0, 0, 0),
        );
        expect(INVALID_VALUE, ask(&mut 0, &mut 0, kernel.as_raw(), 0, 0, 2));
    }
}

fn host_occupancy(function: HostFunction) -> Occupancy<'static> {
    function.occupancy(device())
}

fn occupancy_max_active_blocks_per_multiprocessor_positive_range_validation() -> Outcome {
    active_blocks_are_in_range(host_occupancy(host_functions::plain()))
}

fn occupancy_max_active_blocks_per_multiprocessor_positive_template_invocation() -> Outcome {
    active_blocks_are_in_range(host_occupancy(host_functions::template()))
}

fn occupancy_max_potential_block_size_positive_range_validation() -> Outcome {
    block_size_is_in_range(host_occupancy(host_functions::plain()))
}

fn occupancy_max_potential_block_size_positive_template_invocation() -> Outcome {
    block_size_is_in_range(host_occupancy(host_functions::template()))
}

fn occupancy_max_potential_block_size_negative_parameters() {
    let (function, ask) = (
        host_functions::plain().as_raw(),
        hipOccupancyMaxPotentialBlockSize,
    );
    // SAFETY: the function is a registered kernel, and HIP checks for null.
    unsafe {
        expect(INVALID_VALUE, ask(null_mut(), &mut 0, function, 0, 0));
        expect(INVALID_VALUE, ask(&mut 0, null_mut(), function, 0, 0));
    }
}

fn occupancy_max_active_blocks_per_multiprocessor_with_flags_valid_args() -> Outcome {
    for (disable, bytes) in [(false, 0), (false, 256), (true, 0), (true, 256)] {
        let occupancy = host_occupancy(host_functions::plain()).shared_memory(bytes);
        assert!(
            occupancy
                .disable_caching_override(disable)
                .max_active_blocks(256)?
                > 0
        );
    }
    Ok(())
}

fn occupancy_max_active_blocks_per_multiprocessor_with_flags_invalid_args() -> Outcome {
    let function = host_functions::plain();
    let occupancy = host_occupancy(function).disable_caching_override(false);
    refused(ErrorKind::InvalidValue, occupancy.max_active_blocks(0));
    assert_eq!(occupancy.max_active_blocks(i32::MAX as u32)?, 0);
    assert_eq!(
        occupancy
            .shared_memory(i32::MAX as usize)
            .max_active_blocks(256)?,
        0
    );
    let ask = hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags;
    let no_function = hipError_t::hipErrorInvalidDeviceFunction;
    // SAFETY: the function is a registered kernel, and HIP checks for null and checks the flags.
    unsafe {
        expect(no_function, ask(&mut 0, null(), 256, 0, 0));
        expect(INVALID_VALUE, ask(&mut 0, function.as_raw(), 256, 0, !0));
        expect(INVALID_VALUE, ask(null_mut(), function.as_raw(), 256, 0, 0));
    }
    Ok(())
}
