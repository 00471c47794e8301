//! A tensor that is on its way from one library to another.

use std::fmt;
use std::mem::ManuallyDrop;

use super::data_type::DataType;
use super::sys::{self, DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::Handle;
use crate::reentry;
use crate::stream::Stream;

/// Far more than any framework allows.
const MAX_DIMENSIONS: usize = 1024;

/// Device memory with a shape, which its producer frees when this is dropped.
pub struct Tensor {
    pub(super) managed: Managed,
    pub(super) layout: Layout,
    /// Work on this stream finds the elements ready.
    pub(super) stream: Stream,
}

/// Calls the deleter, once.
pub(super) struct Managed(pub(super) Handle<DLManagedTensorVersioned>);

impl Managed {
    pub(super) fn get(&self) -> &DLManagedTensorVersioned {
        // SAFETY: the struct lives, unchanged, until its deleter is called.
        unsafe { &*self.0.0 }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        let handle = self.0;
        // Most deleters call `hipFree`.
        reentry::release(move || {
            let tensor = { handle }.0;
            // SAFETY: the tensor is ours, and every version has the deleter in this place. DLPack
            // lets any thread call it.
            unsafe { (*tensor).deleter.inspect(|delete| delete(tensor)) };
        });
    }
}

/// A shape and its strides, in elements.
pub(super) struct Layout {
    pub(super) shape: Vec<usize>,
    pub(super) strides: Vec<usize>,
    /// From the first element to the last, which an `i64` can count.
    pub(super) extent: usize,
}

pub(super) fn invalid(reason: impl fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidValue,
        format!("the DLPack tensor {reason}"),
    )
}

impl Layout {
    /// With no strides, the elements are in row-major order with no gaps.
    pub(super) fn new(shape: Vec<usize>, strides: Option<Vec<usize>>) -> Result<Self> {
        let strides = strides.unwrap_or_else(|| row_major(&shape));
        if strides.len() != shape.len() || shape.len() > MAX_DIMENSIONS {
            let (sizes, strides) = (shape.len(), strides.len());
            return Err(invalid(format_args!(
                "has {sizes} sizes and {strides} strides, and needs as many of each, up to {MAX_DIMENSIONS}"
            )));
        }
        let reach = |end: usize, (size, stride): (&usize, &usize)| {
            end.checked_add(stride.checked_mul(size - 1)?)
        };
        let extent = match shape.contains(&0) {
            true => Some(0),
            false => shape.iter().zip(&strides).try_fold(1, reach),
        };
        let fits = |n: &usize| i64::try_from(*n).is_ok();
        match extent.filter(|extent| shape.iter().chain(&strides).chain([extent]).all(fits)) {
            Some(extent) => Ok(Self {
                shape,
                strides,
                extent,
            }),
            None => Err(invalid(format_args!(
                "of shape {shape:?} is larger than any memory"
            ))),
        }
    }

    /// # Safety
    /// The arrays of `raw` have `ndim` numbers, or are null.
    unsafe fn of(raw: &DLTensor) -> Result<Self> {
        let dimensions = usize::try_from(raw.ndim).ok();
        let dimensions =
            dimensions.filter(|&n| n <= MAX_DIMENSIONS && (n == 0 || !raw.shape.is_null()));
        let dimensions = dimensions
            .ok_or_else(|| invalid(format_args!("has {} dimensions, or no shape", raw.ndim)))?;
        let read = |numbers: *mut i64| {
            // SAFETY: the caller vouches for the array.
            let numbers = (0..dimensions).map(|i| usize::try_from(unsafe { *numbers.add(i) }));
            (numbers.collect::<Result<Vec<_>, _>>())
                .map_err(|_| invalid("has a negative size or stride; make it contiguous first"))
        };
        let strides = (!raw.strides.is_null()).then(|| read(raw.strides));
        Self::new(read(raw.shape)?, strides.transpose()?)
    }
}

fn row_major(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1usize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
    }
    strides
}

/// What DLPack calls the device's platform.
pub(super) fn device_type(device: Device) -> Result<i32> {
    let is_amd = device.arch()?.starts_with("gfx");
    Ok(if is_amd {
        sys::DEVICE_ROCM
    } else {
        sys::DEVICE_CUDA
    })
}

impl Tensor {
    /// Takes over a producer's tensor. Its deleter is called once, on any thread, and on an error too.
    ///
    /// # Safety
    /// `raw` is a valid DLPack tensor that nothing else deletes, and its elements are initialised
    /// for work that is enqueued on `stream` from now on. The caller orders the producer's later
    /// work on them against ours.
    ///
    /// # Errors
    /// [`ErrorKind::NotSupported`] for another major version, [`ErrorKind::DeviceMismatch`] unless it
    /// is in the memory of the stream's device, and [`ErrorKind::InvalidValue`] for a negative stride.
    pub unsafe fn from_raw(raw: *mut DLManagedTensorVersioned, stream: &Stream) -> Result<Self> {
        // SAFETY: every version starts with its number.
        let (managed, major) = (Managed(Handle(raw)), unsafe { (*raw).major });
        if major != 1 {
            let message = format!("the tensor is of DLPack {major}, and only 1 is known");
            return Err(Error::new(ErrorKind::NotSupported, message));
        }
        let (described, device) = (managed.get().dl_tensor, stream.device());
        let (found, wanted) = (
            (described.device_type, described.device_id),
            (device_type(device)?, device.as_raw()),
        );
        if found != wanted {
            let message = format!(
                "the tensor's DLPack device is {found:?}, but the stream's is {wanted:?}; move it there first"
            );
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        Ok(Self {
            // SAFETY: the caller vouches for the tensor.
            layout: unsafe { Layout::of(&described) }?,
            managed,
            stream: stream.clone(),
        })
    }

    /// As [`from_raw`](Self::from_raw), for the form before DLPack 1.0.
    ///
    /// # Safety
    /// As for `from_raw`.
    pub unsafe fn from_raw_legacy(raw: *mut DLManagedTensor, stream: &Stream) -> Result<Self> {
        unsafe extern "C" fn delete(wrapper: *mut DLManagedTensorVersioned) {
            // SAFETY: the wrapper is the box below, and owns the tensor in its context.
            unsafe {
                let raw = Box::from_raw(wrapper).manager_ctx.cast::<DLManagedTensor>();
                (*raw).deleter.inspect(|delete| delete(raw));
            }
        }
        // SAFETY: the caller vouches for the tensor, which the wrapper describes and deletes.
        unsafe {
            let wrapper = Box::new(DLManagedTensorVersioned {
                major: 1,
                minor: 0,
                manager_ctx: raw.cast(),
                deleter: Some(delete),
                flags: 0,
                dl_tensor: (*raw).dl_tensor,
            });
            Self::from_raw(Box::into_raw(wrapper), stream)
        }
    }

    /// The C struct, which stays this value's.
    pub fn as_raw(&self) -> *mut DLManagedTensorVersioned {
        self.managed.0.0
    }

    /// Hands the tensor to a consumer, which calls its deleter when it is done.
    pub fn into_raw(self) -> *mut DLManagedTensorVersioned {
        ManuallyDrop::new(self.managed).0.0
    }

    /// As [`into_raw`](Self::into_raw), in the form before DLPack 1.0, which cannot say that a
    /// tensor is [read-only](Self::is_read_only).
    pub fn into_raw_legacy(self) -> *mut DLManagedTensor {
        unsafe extern "C" fn delete(wrapper: *mut DLManagedTensor) {
            // SAFETY: the wrapper is the box below, and owns the tensor in its context.
            drop(Managed(Handle(
                unsafe { Box::from_raw(wrapper) }.manager_ctx.cast(),
            )));
        }
        Box::into_raw(Box::new(DLManagedTensor {
            dl_tensor: self.managed.get().dl_tensor,
            manager_ctx: self.into_raw().cast(),
            deleter: Some(delete),
        }))
    }

    /// The size along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The distance between neighbours along each axis, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.layout.strides
    }

    /// Whether the elements are in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        let Layout {
            shape,
            strides,
            extent,
        } = &self.layout;
        let expected = row_major(shape);
        *extent == 0
            || (0..shape.len()).all(|axis| shape[axis] == 1 || strides[axis] == expected[axis])
    }

    /// The element type.
    pub fn data_type(&self) -> DataType {
        self.managed.get().dl_tensor.dtype
    }

    /// The device that has the elements.
    pub fn device(&self) -> Device {
        self.stream.device()
    }

    /// Whether the producer forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.managed.get().flags & sys::FLAG_READ_ONLY != 0
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("data_type", &self.data_type())
            .field("shape", &self.shape())
            .field("strides", &self.strides())
            .field("device", &self.device().id())
            .finish()
    }
}
