//! Moves a custom operator's tensors between the device and the host.
//!
//! MIGraphX means to do that for an operator that runs on the host, but passes it device memory all
//! the same. ROCm 7.1 shows this, and 6.3 to 7.2 have the same code. These copies take either kind.

use hip::sys::hipStream_t;
use migraphx_sys::{const_migraphx_argument_t, migraphx_argument, migraphx_context_t};

use crate::error::Result;
use crate::ffi::target::Target;
use crate::ffi::{Owned, copy_async, create, get, is_device_memory, synchronize};
use crate::value::{Argument, Shape, Storage, data_of};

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
        // SAFETY: both are live.
        let (stream, room) = unsafe {
            let stream = get!(migraphx_context_get_queue(context))?;
            (stream, get!(migraphx_argument_buffer(room))?)
        };
        // A setting makes `gpu` use the null stream, which looks like the lack of one on `ref`.
        let is_on_gpu = !stream.is_null()
            || Target::Gpu.is_loaded()
                && std::env::var_os("MIGRAPHX_ENABLE_NULL_STREAM").is_some()
                && is_device_memory(room.cast())?;
        Ok(is_on_gpu.then(|| Self(stream.cast())))
    }

    /// # Safety
    ///
    /// `argument` is live, and is written by nothing but earlier work on this queue.
    pub(crate) unsafe fn download(
        &self,
        argument: const_migraphx_argument_t,
    ) -> Result<Argument<'static>> {
        // SAFETY: the argument and the storage both have the bytes of the shape, and outlast the copy.
        unsafe {
            let shape = Shape::from_raw(get!(migraphx_argument_shape(argument))?)?;
            let mut storage = Storage::filled(shape.bytes(), |_| {})?;
            let (to, from) = (storage.make_mut()?.as_mut_ptr(), data_of(argument, &shape)?);
            copy_async(to.cast(), from.as_ptr().cast(), from.len(), self.0)?;
            synchronize(self.0)?;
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
        let (from, shape) = (tensor.laid_out(layout)?, layout.to_handle()?);
        // SAFETY: the caller's promise, and `from` outlasts the copy.
        unsafe {
            let to = get!(migraphx_argument_buffer(room))?.cast();
            copy_async(to, from.as_bytes().as_ptr().cast(), layout.bytes(), self.0)?;
            synchronize(self.0)?;
            create!(migraphx_argument_create(shape.as_raw(), to))
        }
    }
}
