//! rocBLAS's handle, which here points at a [`Context`].

use std::sync::{Mutex, PoisonError};
use std::{ffi::c_void, ptr::null_mut};

use cudarc::cublas::sys::{cublasAtomicsMode_t, cublasHandle_t, cublasMath_t, cublasPointerMode_t};
use hip_sys::hipStream_t;
use rocblas_sys::{rocblas_atomics_mode, rocblas_handle, rocblas_pointer_mode, rocblas_status};

use super::{INVALID_VALUE, finish};
use crate::cuda::{Outcome, store};

/// cuBLAS cannot say what a call needs, and does without if it has this much.
const ENOUGH_WORKSPACE: usize = 1 << 20;

/// Handles that are done with, and their CUDA contexts. Destroying one synchronises the device, which
/// would fail every other thread's capture.
static SPARE: Mutex<Vec<[usize; 2]>> = Mutex::new(Vec::new());

pub(super) struct Context {
    pub(super) cublas: cublasHandle_t,
    pub(super) stream: hipStream_t,
    pub(super) has_host_scalars: bool,
    cuda: usize,
    workspace: Option<(*mut c_void, usize)>,
    /// While the workspace is being sized, calls do nothing.
    is_sizing: bool,
}

impl Context {
    /// Whether the scalar at `alpha`, of `parts` numbers, is zero. rocBLAS then leaves alone what it
    /// multiplies, while some of cuBLAS's kernels let a NaN through.
    ///
    /// # Safety
    /// `alpha` is valid in the handle's pointer mode.
    #[inline(always)]
    pub(super) unsafe fn is_zero<R: Default + PartialEq>(
        &self,
        alpha: *const R,
        parts: usize,
    ) -> bool {
        // SAFETY: the scalar is on the host.
        self.has_host_scalars && (0..parts).all(|part| unsafe { *alpha.add(part) == R::default() })
    }

    /// Setting the stream also takes the workspace away.
    fn apply(&self) -> Outcome {
        // SAFETY: the handle is ours, and rocBLAS's caller vouches for the stream and the workspace.
        unsafe {
            cu!(cublas::cublasSetStream_v2(self.cublas, self.stream.cast()))?;
            let Some((address, size)) = self.workspace else {
                return Ok(());
            };
            cu!(cublas::cublasSetWorkspace_v2(self.cublas, address, size))
        }
    }
}

/// # Safety
///
/// `handle` is null or live, and nothing else uses it during the call.
#[inline(always)]
unsafe fn context<'a>(handle: rocblas_handle) -> Outcome<&'a mut Context> {
    // SAFETY: the caller vouches for the handle.
    unsafe { handle.cast::<Context>().as_mut() }.ok_or(INVALID_VALUE)
}

/// Runs a routine, unless the workspace is being sized.
///
/// # Safety
///
/// As for [`context`].
#[inline(always)]
pub(super) unsafe fn on(
    handle: rocblas_handle,
    routine: impl FnOnce(&Context) -> Outcome,
) -> Outcome {
    // SAFETY: the caller vouches for the handle.
    let context = unsafe { context(handle) }?;
    if context.is_sizing {
        Ok(())
    } else {
        routine(context)
    }
}

export! {
    in rocblas_sys;
    -> rocblas_status, through finish {
        fn rocblas_create_handle(handle: *mut rocblas_handle) {
            let (handle, mut cublas, mut cuda) = (handle.as_mut().ok_or(INVALID_VALUE)?, null_mut(), null_mut());
            cu!(cuCtxGetCurrent(&mut cuda))?;
            let is_here = |&mut [_, owner]: &mut [usize; 2]| owner == cuda.addr();
            let spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner).extract_if(.., is_here).next();
            match spare {
                Some([address, _]) => cublas = std::ptr::with_exposed_provenance_mut(address),
                None => cu!(cublas::cublasCreate_v2(&mut cublas))?,
            }
            cu!(cuCtxGetCurrent(&mut cuda))?;
            let context = Context { cublas, stream: null_mut(), has_host_scalars: true, cuda: cuda.addr(), workspace: None, is_sizing: false };
            *handle = Box::into_raw(Box::new(context)).cast();
            // rocBLAS sums in the compute type throughout.
            cu!(cublas::cublasSetMathMode(cublas, cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION))
        }
        fn rocblas_destroy_handle(handle: rocblas_handle) {
            let &mut Context { cublas, cuda, .. } = context(handle)?;
            drop(Box::from_raw(handle.cast::<Context>()));
            cu!(cublas::cublasSetStream_v2(cublas, null_mut()))?;
            cu!(cublas::cublasSetPointerMode_v2(cublas, cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST))?;
            cu!(cublas::cublasSetAtomicsMode(cublas, cublasAtomicsMode_t::CUBLAS_ATOMICS_NOT_ALLOWED))?;
            SPARE.lock().unwrap_or_else(PoisonError::into_inner).push([cublas.expose_provenance(), cuda]);
            Ok(())
        }
        fn rocblas_set_stream(handle: rocblas_handle, stream: hipStream_t) {
            let context = context(handle)?;
            context.stream = stream;
            context.apply()
        }
        fn rocblas_set_workspace(handle: rocblas_handle, address: *mut c_void, size: usize) {
            let context = context(handle)?;
            context.workspace = (size > 0 && !address.is_null()).then_some((address, size));
            context.apply()
        }
        fn rocblas_start_device_memory_size_query(handle: rocblas_handle) {
            context(handle).map(|context| context.is_sizing = true)
        }
        fn rocblas_stop_device_memory_size_query(handle: rocblas_handle, size: *mut usize) {
            context(handle)?.is_sizing = false;
            store(size, ENOUGH_WORKSPACE)
        }
        fn rocblas_set_pointer_mode(handle: rocblas_handle, mode: rocblas_pointer_mode) {
            let context = context(handle)?;
            context.has_host_scalars = mode == rocblas_pointer_mode::rocblas_pointer_mode_host;
            let mode = match context.has_host_scalars {
                true => cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST,
                false => cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE,
            };
            cu!(cublas::cublasSetPointerMode_v2(context.cublas, mode))
        }
        fn rocblas_set_atomics_mode(handle: rocblas_handle, mode: rocblas_atomics_mode) {
            let mode = match mode {
                rocblas_atomics_mode::rocblas_atomics_allowed => cublasAtomicsMode_t::CUBLAS_ATOMICS_ALLOWED,
                _ => cublasAtomicsMode_t::CUBLAS_ATOMICS_NOT_ALLOWED,
            };
            cu!(cublas::cublasSetAtomicsMode(context(handle)?.cublas, mode))
        }
    }
}
