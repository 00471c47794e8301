//! From a buffer to a tensor.

use super::data_type::{Element, assert_size};
use super::sys::{DLManagedTensorVersioned, DLTensor};
use super::tensor::{Layout, Managed, Tensor, device_type};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::Handle;
use crate::memory::DeviceBuffer;
use crate::reentry;
use crate::stream::{Access, Route, Stream};

/// What an exported tensor points into.
struct Context<T> {
    buffer: DeviceBuffer<T>,
    consumer: Stream,
    /// The shape, then the strides.
    numbers: Vec<i64>,
}

unsafe extern "C" fn delete<T: Element>(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: both are the boxes that `export` made, and the consumer calls this once.
    let mut context =
        unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Context<T>>()) };
    let release = move || {
        // The memory must not be freed or reused before what the consumer has enqueued is done.
        // That work is in no graph, even if we are capturing the stream now.
        let touch = Access::write(&mut context.buffer).touch;
        let noted = (context.consumer).submit(Route::Immediate, [touch], |_| Ok(()));
        if noted.is_err() {
            std::mem::forget(context);
        }
    };
    // The panic hook has reported it.
    let _ = reentry::contain(|| reentry::release(release));
}

impl Tensor {
    /// Offers `buffer` as a tensor in row-major order, to a consumer that works on the stream
    /// `consumer`. That waits for the buffer's pending work, and the memory is freed behind the work
    /// that is on it when the tensor is deleted. [`Stream::borrow_raw`] wraps a framework's stream.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfBounds`] if the shape has more elements than the buffer.
    pub fn new<T: Element>(
        buffer: DeviceBuffer<T>,
        shape: &[usize],
        consumer: &Stream,
    ) -> Result<Self> {
        export(buffer, Layout::new(shape.to_vec(), None)?, consumer)
    }

    /// As [`new`](Self::new), with the distance between neighbours along each axis, in elements.
    pub fn with_strides<T: Element>(
        buffer: DeviceBuffer<T>,
        shape: &[usize],
        strides: &[usize],
        consumer: &Stream,
    ) -> Result<Self> {
        export(
            buffer,
            Layout::new(shape.to_vec(), Some(strides.to_vec()))?,
            consumer,
        )
    }
}

fn export<T: Element>(
    mut buffer: DeviceBuffer<T>,
    layout: Layout,
    consumer: &Stream,
) -> Result<Tensor> {
    let Layout {
        shape,
        strides,
        extent,
    } = &layout;
    const { assert_size::<T>() };
    if *extent > buffer.len() {
        let message = format!(
            "a shape of {shape:?} with strides {strides:?} spans {extent} elements, but the buffer has {}",
            buffer.len()
        );
        return Err(Error::new(ErrorKind::OutOfBounds, message));
    }
    let device = buffer.device();
    consumer.device().require_same("buffer", device)?;
    consumer.forbid_capture("offering a tensor")?;
    consumer.enqueue(&[Access::write(&mut buffer)], |_| ())?;
    let (data, device_type) = (buffer.as_raw().cast(), device_type(device)?);
    let context = Box::into_raw(Box::new(Context {
        buffer,
        consumer: consumer.clone(),
        numbers: shape.iter().chain(strides).map(|&n| n as i64).collect(),
    }));
    // SAFETY: the context is new.
    let numbers = unsafe { (*context).numbers.as_mut_ptr() };
    let managed = Box::new(DLManagedTensorVersioned {
        major: 1,
        minor: 0,
        manager_ctx: context.cast(),
        deleter: Some(delete::<T>),
        flags: 0,
        dl_tensor: DLTensor {
            data,
            device_type,
            device_id: device.as_raw(),
            ndim: shape.len() as i32,
            dtype: T::DATA_TYPE,
            shape: numbers,
            strides: numbers.wrapping_add(shape.len()),
            byte_offset: 0,
        },
    });
    Ok(Tensor {
        managed: Managed(Handle(Box::into_raw(managed))),
        layout,
        stream: consumer.clone(),
    })
}
