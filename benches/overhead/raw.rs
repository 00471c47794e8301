//! The baseline: the platform's own C calls, with their statuses checked and nothing else.

use std::{ffi::c_void, ptr::null_mut};

use cudarc::driver::sys as cuda;
use hip_sys::{
    hipError_t, hipEvent_t, hipFunction_t, hipGraphExec_t, hipMemPool_t, hipMemcpyKind, hipStream_t,
};

use crate::{harness::Result, rig::BLOCK};

/// Declares each call once, with its HIP and its CUDA driver form. The handles of the safe API
/// are the driver's own on NVIDIA, so both contenders can use the same objects.
macro_rules! raw_calls {
    ($(fn $name:ident($($argument:ident: $type:ty),*) { $hip:expr; $cuda:expr; })*) => {
        /// # Safety
        ///
        /// Each function needs live handles, and memory of the sizes given that nothing else uses
        /// until the stream has been synchronised.
        pub(crate) trait Raw {
            $(unsafe fn $name($($argument: $type),*) -> Result<()>;)*
        }

        impl Raw for HipRuntime {$(
            #[inline(always)]
            unsafe fn $name($($argument: $type),*) -> Result<()> {
                // SAFETY: the caller vouches for the arguments.
                match unsafe { $hip }? {
                    hipError_t::hipSuccess => Ok(()),
                    status => Err(format!("{} failed: {status:?}", stringify!($name)).into()),
                }
            }
        )*}

        impl Raw for CudaDriver {$(
            #[inline(always)]
            unsafe fn $name($($argument: $type),*) -> Result<()> {
                // SAFETY: the caller vouches for the arguments.
                Ok(unsafe { $cuda }.result()?)
            }
        )*}
    };
}

pub(crate) struct HipRuntime;
pub(crate) struct CudaDriver;

raw_calls! {
    fn launch(kernel: hipFunction_t, blocks: u32, stream: hipStream_t, arguments: *mut *mut c_void) {
        hip_sys::hipModuleLaunchKernel(kernel, blocks, 1, 1, BLOCK, 1, 1, 0, stream, arguments, null_mut());
        cuda::cuLaunchKernel(kernel.cast(), blocks, 1, 1, BLOCK, 1, 1, 0, stream.cast(), arguments, null_mut());
    }
    fn launch_graph(graph: hipGraphExec_t, stream: hipStream_t) {
        hip_sys::hipGraphLaunch(graph, stream);
        cuda::cuGraphLaunch(graph.cast(), stream.cast());
    }
    fn allocate(place: *mut *mut c_void, bytes: usize) {
        hip_sys::hipMalloc(place, bytes);
        cuda::cuMemAlloc_v2(place.cast(), bytes);
    }
    fn free(memory: *mut c_void) {
        hip_sys::hipFree(memory);
        cuda::cuMemFree_v2(memory as u64);
    }
    fn allocate_on(place: *mut *mut c_void, bytes: usize, pool: hipMemPool_t, stream: hipStream_t) {
        hip_sys::hipMallocFromPoolAsync(place, bytes, pool, stream);
        cuda::cuMemAllocFromPoolAsync(place.cast(), bytes, pool.cast(), stream.cast());
    }
    fn allocate_in_order(place: *mut *mut c_void, bytes: usize, stream: hipStream_t) {
        hip_sys::hipMallocAsync(place, bytes, stream);
        cuda::cuMemAllocAsync(place.cast(), bytes, stream.cast());
    }
    fn free_on(memory: *mut c_void, stream: hipStream_t) {
        hip_sys::hipFreeAsync(memory, stream);
        cuda::cuMemFreeAsync(memory as u64, stream.cast());
    }
    fn copy(to: *mut c_void, from: *const c_void, bytes: usize, stream: hipStream_t) {
        hip_sys::hipMemcpyAsync(to, from, bytes, hipMemcpyKind::hipMemcpyDefault, stream);
        cuda::cuMemcpyAsync(to as u64, from as u64, bytes, stream.cast());
    }
    fn record(event: hipEvent_t, stream: hipStream_t) {
        hip_sys::hipEventRecord(event, stream);
        cuda::cuEventRecord(event.cast(), stream.cast());
    }
    fn wait(stream: hipStream_t, event: hipEvent_t) {
        hip_sys::hipStreamWaitEvent(stream, event, 0);
        cuda::cuStreamWaitEvent(stream.cast(), event.cast(), 0);
    }
    fn synchronize(stream: hipStream_t) {
        hip_sys::hipStreamSynchronize(stream);
        cuda::cuStreamSynchronize(stream.cast());
    }
}

/// Launches the kernel `add` on `n` elements.
///
/// # Safety
///
/// As for [`Raw`]: each of the three buffers has `n` floats.
#[inline(always)]
pub(crate) unsafe fn launch_add<R: Raw>(
    kernel: hipFunction_t,
    stream: hipStream_t,
    mut buffers: [*mut f32; 3],
    mut n: u32,
) -> Result<()> {
    let [a, b, sum] = buffers.each_mut().map(|buffer| (&raw mut *buffer).cast());
    let mut arguments = [a, b, sum, (&raw mut n).cast()];
    // SAFETY: these are the kernel's parameters, and the caller vouches for the rest.
    unsafe { R::launch(kernel, n.div_ceil(BLOCK), stream, arguments.as_mut_ptr()) }
}
