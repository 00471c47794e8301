//! Device memory between processes.

use std::any::type_name;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use bytemuck::{Pod, Zeroable};
use hip_sys::hipIpcMemHandle_t;

use super::wire;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::call;
use crate::memory::{DeviceBuffer, DeviceSlice, OnDevice};
use crate::order::{Backing, MemoryKind, Pending, Resource};

const TAG: &str = "hip buffer 1:";

/// Names some device memory to other processes. It does not keep the memory alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferHandle(Content);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
struct Content {
    /// HIP's handle is for a whole allocation.
    allocation: [c_char; 64],
    offset: usize,
    bytes: usize,
}

// SAFETY: the fields are numbers.
unsafe impl Zeroable for Content {}
// SAFETY: the fields are numbers, with no padding between them.
unsafe impl Pod for Content {}

struct Close(Device);

impl Backing for Close {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        if !raw.is_null()
            && pending.wait_on_host().is_ok()
            && let Ok(_current) = self.0.enter()
        {
            // SAFETY: the mapping is ours, and no work uses it any more.
            let _: Result<()> = unsafe { call!(hipIpcCloseMemHandle(raw)) };
        }
    }
}

impl BufferHandle {
    /// The handle of a device buffer, or of a part of one. Whoever opens it can reach the whole
    /// allocation behind it, which for an allocator's buffer has other buffers too.
    ///
    /// # Errors
    /// [`ErrorKind::NotSupported`] if the memory is on the host or from a
    /// [`MemoryPool`](crate::MemoryPool). HIP refuses that of a growable buffer.
    #[doc(alias = "hipIpcGetMemHandle", alias = "hipMemGetAddressRange")]
    pub fn new<'a, T: Pod>(memory: impl Into<DeviceSlice<'a, T>>) -> Result<Self> {
        let memory = memory.into();
        let doing = "only the memory of a `DeviceBuffer` from no pool can be shared";
        if memory.memory_kind() != MemoryKind::Device {
            let message = format!("{doing}, and this is {:?}", memory.memory_kind());
            return Err(Error::new(ErrorKind::NotSupported, message));
        }
        let (first, bytes) = (memory.as_raw().cast::<c_void>(), memory.size_in_bytes());
        if bytes == 0 {
            return Ok(Self(Content::zeroed()));
        }
        let _current = memory.device().enter()?;
        let (mut base, mut size, mut raw) = (null_mut(), 0, hipIpcMemHandle_t::default());
        // SAFETY: the borrow keeps the memory allocated, and the other pointers are to locals.
        unsafe {
            call!(hipMemGetAddressRange(&mut base, &mut size, first))
                .and_then(|()| call!(hipIpcGetMemHandle(&mut raw, base)))
        }
        .map_err(|error: Error| error.context(doing))?;
        Ok(Self(Content {
            allocation: raw.reserved,
            offset: first.addr() - base.addr(),
            bytes,
        }))
    }

    /// The size of the memory in bytes.
    pub fn size_in_bytes(&self) -> usize {
        self.0.bytes
    }

    /// The handle as bytes, to send to another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        wire::encode(TAG, &self.0)
    }

    /// The handle that [`to_bytes`](Self::to_bytes) gave these bytes for.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`] if they are too few, too many or of something else.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        wire::decode(TAG, bytes).map(Self)
    }

    /// Maps the memory for `device`, as elements of `T`. Dropping the buffer unmaps it.
    ///
    /// # Safety
    /// The handle is as another process made it, and that process keeps its buffer until this one
    /// and the graphs that capture it are dropped. The elements are initialised before they are
    /// read, and work on them here is ordered against conflicting work through any other buffer.
    ///
    /// # Errors
    /// [`ErrorKind::LengthMismatch`] unless the memory is whole, aligned elements of `T`.
    #[doc(alias = "hipIpcOpenMemHandle", alias = "hipIpcCloseMemHandle")]
    pub unsafe fn open<T: Pod>(&self, device: Device) -> Result<DeviceBuffer<T>> {
        let Content {
            allocation,
            offset,
            bytes,
        } = self.0;
        let _current = device.enter()?;
        let (handle, mut raw) = (
            hipIpcMemHandle_t {
                reserved: allocation,
            },
            null_mut(),
        );
        if bytes > 0 {
            let flags = hip_sys::hipIpcMemLazyEnablePeerAccess;
            // SAFETY: the caller vouches for the handle, and the pointer is to a local.
            unsafe { call!(hipIpcOpenMemHandle(&mut raw, handle, flags)) }
                .map_err(wire::cannot_open)?;
        }
        let first = raw.wrapping_byte_add(offset).cast::<T>();
        let span = first.addr()..first.addr() + bytes;
        // SAFETY: the mapping is ours to close.
        let resource = unsafe {
            Resource::new(
                raw,
                span,
                device,
                MemoryKind::Device,
                Box::new(Close(device)),
            )
        };
        if bytes.checked_rem(size_of::<T>()) != Some(0) || !first.is_aligned() {
            let message = format!(
                "the handle's {bytes} bytes are not whole, aligned elements of {}",
                type_name::<T>()
            );
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }
        // SAFETY: the elements are within the mapping and aligned, and the caller vouches for the rest.
        Ok(unsafe { DeviceBuffer::within(resource, first, bytes / size_of::<T>(), OnDevice) })
    }
}
