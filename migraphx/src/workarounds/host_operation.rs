//! Moves a custom operator's tensors between the device and the host.
//!
//! MIGraphX means to do that for an operator that runs on the host, but passes it device memory all
//! the same. ROCm 7.1 shows this, and 6.3 to 7.2 have the same code. These copies take either kind.

use std::ffi::c_void;

use hip::sys::{
    hipError_t, hipMemcpyAsync, hipMemcpyKind, hipMemoryType, hipPointerAttribute_t,
    hipPointerGetAttributes, hipStream_t, hipStreamSynchronize,
};
use migraphx_sys::{const_migraphx_argument_t, migraphx_argument, migraphx_context_t};

use crate::error::{Result, ensure};
use crate::ffi::target::Target;
use crate::ffi::{Owned, get};
use crate::value::{Argument, Shape, Storage, borrowing_handle, data_of};

/// The stream that a run on `gpu` is on.
pub(crate) struct Queue(hipStream_t);

impl Queue {
    /// # Safety
    ///
    /// The context is that of a run in progress, which outlasts the queue, and `room` is a live
    /// argument of that run.
    pub(crate) unsafe fn of(
        context: migraphx_context_t,
        room: const_migraphx_argument_t,
    ) -> Result<Option<Self>> {
        // SAFETY: the context is live.
        let stream = unsafe { get!(migraphx_context_get_queue(context)) }?;
        // A setting makes `gpu` use the null stream, which looks like the lack of one on `ref`.
        let mut memory = hipPointerAttribute_t::default();
        // SAFETY: the argument is live, and HIP only looks its address up.
        let is_on_gpu = !stream.is_null()
            || unsafe {
                Target::Gpu.is_loaded()
                    && std::env::var_os("MIGRAPHX_ENABLE_NULL_STREAM").is_some()
                    && hipPointerGetAttributes(
                        &raw mut memory,
                        get!(migraphx_argument_buffer(room))?.cast(),
                    )? == hipError_t::hipSuccess
                    && memory.type_ == hipMemoryType::hipMemoryTypeDevice
            };
        Ok(is_on_gpu.then(|| Self(stream.cast())))
    }

    /// # Safety
    ///
    /// `argument` is live, and is written by nothing but earlier work on this queue.
    pub(crate) unsafe fn download(
        &self,
        argument: const_migraphx_argument_t,
    ) -> Result<Argument<'static>> {
        // SAFETY: the argument and the storage both have the bytes of the shape.
        unsafe {
            let shape = Shape::from_raw(get!(migraphx_argument_shape(argument))?)?;
            let source = data_of(argument, &shape)?;
            let mut storage = Storage::filled(source.len(), |_| {})?;
            self.copy(
                storage.make_mut()?.as_mut_ptr().cast(),
                source.as_ptr().cast(),
                source.len(),
            )?;
            Argument::from_storage(shape, storage)
        }
    }

    /// Copies `tensor`, which `layout` admits, into `room`, and gives a view of that.
    ///
    /// # Safety
    ///
    /// `room` is a live argument of at least `layout.bytes()` bytes, which only this queue uses.
    pub(crate) unsafe fn upload(
        &self,
        tensor: &Argument<'_>,
        layout: &Shape,
        room: const_migraphx_argument_t,
    ) -> Result<Owned<migraphx_argument>> {
        let source = Storage::filled(layout.bytes(), |bytes| tensor.copy_to(layout, bytes))?;
        // SAFETY: the caller's promise.
        unsafe {
            let target = get!(migraphx_argument_buffer(room))?.cast();
            self.copy(target, source.get().as_ptr().cast(), layout.bytes())?;
            borrowing_handle(layout, target)
        }
    }

    /// # Safety
    ///
    /// Both pointers lead to `bytes` bytes.
    unsafe fn copy(&self, target: *mut c_void, source: *const c_void, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the copy is over when this returns.
        let statuses = unsafe {
            [
                hipMemcpyAsync(
                    target,
                    source,
                    bytes,
                    hipMemcpyKind::hipMemcpyDefault,
                    self.0,
                )?,
                hipStreamSynchronize(self.0)?,
            ]
        };
        let codes = statuses.map(|status| status.0);
        ensure!(
            statuses == [hipError_t::hipSuccess; 2],
            Hip,
            "hipMemcpyAsync and hipStreamSynchronize gave the codes {codes:?}"
        );
        Ok(())
    }
}
