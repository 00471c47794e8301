//! Host memory that the user allocated, page-locked for the devices.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::sync::Mutex;

use bytemuck::Pod;
use hip_sys::{hipMemoryType, hipPointerAttribute_t};

use super::buffer::Buffer;
use super::host::{HostView, HostViewMut};
use super::kind::{Memory, sealed};
use super::read_only::ReadOnly;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call, lock};
use crate::order::{Backing, MemoryKind, Pending, Resource};
use crate::reentry;

/// The host's addresses of all that is registered. HIP accepts ranges that overlap, and then loses
/// track of them.
static RANGES: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

/// An array in host memory that something else allocated, such as a `Vec` or a mapped file. Copies
/// and kernels use it as they do a [`PinnedBuffer`](crate::PinnedBuffer), and its methods are those
/// of [`Buffer`].
///
/// ```
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let mut frame = hip::RegisteredBuffer::register(stream.device(), vec![0u8; 3])?;
/// stream.copy(&stream.upload(&[1, 2, 3])?, &mut frame)?;
/// assert_eq!(*frame.read()?, [1, 2, 3]);
/// # Ok::<(), hip::Error>(())
/// ```
pub type RegisteredBuffer<T> = Buffer<T, Registered>;

/// The memory of a [`RegisteredBuffer`].
#[derive(Debug)]
pub struct Registered {
    /// The first element for the host. Devices may have it at another address.
    host: Handle<c_void>,
}

impl sealed::Sealed for Registered {}
impl Memory for Registered {}

/// The memory's owner. It is behind a raw pointer, since moving a `Box` would end the borrow of the
/// elements.
struct Owner<O>(Handle<O>);

impl<O> Owner<O> {
    fn new(owner: O) -> Self {
        Self(Handle(Box::into_raw(Box::new(owner))))
    }
}

impl<O> Drop for Owner<O> {
    fn drop(&mut self) {
        // SAFETY: the pointer is from `Box::into_raw`, and the elements are no longer in use.
        let owner = unsafe { Box::from_raw(self.0.0) };
        // The panic hook has reported it.
        let _ = reentry::contain(|| drop(owner));
    }
}

/// A registration, which keeps the owner until it is undone.
struct Unregister<O> {
    host: Handle<c_void>,
    device: Device,
    _owner: Owner<O>,
}

impl<O> Unregister<O> {
    /// # Safety
    /// No work uses the memory.
    unsafe fn undo(&self) -> Result<()> {
        if !self.host.0.is_null() {
            let _current = self.device.enter()?;
            // SAFETY: the registration is ours.
            unsafe { call!(hipHostUnregister(self.host.0)) }?;
            forget_range(self.host.0.addr());
        }
        Ok(())
    }
}

impl<O: Send> Backing for Unregister<O> {
    unsafe fn release(self: Box<Self>, _: *mut c_void, pending: Pending) {
        // SAFETY: the work is done.
        if (pending.wait_on_host().and_then(|()| unsafe { self.undo() })).is_err() {
            std::mem::forget(self);
        }
    }
}

impl<T: Pod> RegisteredBuffer<T> {
    /// Page-locks the elements of `owner`, with no copy. The owner is dropped with the buffer, once
    /// the work on it is done.
    ///
    /// # Errors
    /// [`ErrorKind::InUse`] if some of the memory is registered already, or is HIP's own.
    #[doc(
        alias = "hipHostRegister",
        alias = "hipHostUnregister",
        alias = "hipHostGetDevicePointer"
    )]
    pub fn register(device: Device, owner: impl AsMut<[T]> + Send + 'static) -> Result<Self> {
        let owner = Owner::new(owner);
        // SAFETY: nothing else touches the owner until it is dropped, so this borrow lasts.
        unsafe {
            let elements = NonNull::from((*owner.0.0).as_mut());
            Self::lock_pages(device, owner, elements, 0)
        }
    }

    /// As [`register`](Self::register), for memory that must not be written, such as a file that is
    /// mapped for reading. With an `Arc<[T]>` or another shared owner, others can go on reading it.
    ///
    /// # Errors
    /// Also if the driver can lock only writable pages. Map the file copy-on-write then.
    pub fn register_read_only(
        device: Device,
        owner: impl AsRef<[T]> + Send + 'static,
    ) -> Result<ReadOnly<Self>> {
        let (owner, flags) = (Owner::new(owner), hip_sys::hipHostRegisterReadOnly);
        // SAFETY: nothing else touches the owner until it is dropped, so this borrow lasts, and
        // `ReadOnly` allows no write.
        unsafe {
            let elements = NonNull::from((*owner.0.0).as_ref());
            Self::lock_pages(device, owner, elements, flags).map(ReadOnly)
        }
    }

    /// # Safety
    /// While `owner` lives, `elements` are valid for all that the caller lets the buffer do.
    unsafe fn lock_pages<O: Send + 'static>(
        device: Device,
        owner: Owner<O>,
        elements: NonNull<[T]>,
        flags: u32,
    ) -> Result<Self> {
        let _current = device.enter()?;
        let (first, bytes) = (elements.as_ptr().cast(), elements.len() * size_of::<T>());
        let host = if bytes == 0 { null_mut() } else { first };
        if bytes > 0 {
            // SAFETY: the caller vouches for the memory, and the backing keeps its owner.
            unsafe { register_range(host, bytes, flags) }
                .map_err(|error| error.context(format_args!("cannot register {bytes} bytes")))?;
        }
        let backing = Box::new(Unregister {
            host: Handle(host),
            device,
            _owner: owner,
        });
        let (raw, failure) = match bytes {
            0 => (host, None),
            _ => device_address(host).map_or_else(|error| (host, Some(error)), |raw| (raw, None)),
        };
        let (span, memory) = (
            raw.addr()..raw.addr() + bytes,
            Registered {
                host: Handle(first),
            },
        );
        // SAFETY: the registration is new, and has these elements at `raw`. After a failure the
        // buffer is only dropped, which undoes it.
        let buffer = unsafe {
            let resource = Resource::new(raw, span, device, MemoryKind::Pinned, backing);
            Self::whole(resource, elements.len(), memory)
        };
        failure.map_or(Ok(buffer), Err)
    }

    fn on_host(&self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.memory().host.0.cast(), self.len())
    }

    /// Waits for the work that writes the buffer, and lets the host read it.
    pub fn read(&self) -> Result<HostView<'_, T>> {
        // SAFETY: those are the region's elements.
        unsafe { HostView::new(self.region(), self.on_host()) }
    }

    /// Waits for the work that uses the buffer, and lets the host change it.
    pub fn write(&mut self) -> Result<HostViewMut<'_, T>> {
        // SAFETY: those are the region's elements, and the view holds the mutable borrow.
        unsafe { HostViewMut::new(self.region(), self.on_host()) }
    }
}

/// # Safety
/// The range stays allocated until it is unregistered.
unsafe fn register_range(host: *mut c_void, bytes: usize, flags: u32) -> Result<()> {
    let range = host.addr()..host.addr() + bytes;
    let mut ranges = lock(&RANGES);
    let overlaps = |other: &Range<usize>| other.start < range.end && range.start < other.end;
    if ranges.iter().any(overlaps) || is_known_to_hip(host) {
        let message = "some of them are page-locked already; use the buffer that has them";
        return Err(Error::new(ErrorKind::InUse, message));
    }
    let flags = flags | hip_sys::hipHostRegisterPortable | hip_sys::hipHostRegisterMapped;
    // SAFETY: the caller vouches for the memory.
    unsafe { call!(hipHostRegister(host, bytes, flags)) }?;
    ranges.push(range);
    Ok(())
}

fn forget_range(start: usize) {
    let mut ranges = lock(&RANGES);
    ranges.retain(|range| range.start != start);
}

fn is_known_to_hip(host: *mut c_void) -> bool {
    use hipMemoryType as Type;
    let mut found = hipPointerAttribute_t::default();
    // SAFETY: HIP only looks the address up, and the other pointer is to a local.
    unsafe { call!(hipPointerGetAttributes(&mut found, host)) }.is_ok()
        && [Type::hipMemoryTypeHost, Type::hipMemoryTypeManaged].contains(&found.type_)
}

/// Where every device has the registered memory at `host`.
fn device_address(host: *mut c_void) -> Result<*mut c_void> {
    let on_current_device = || {
        let mut raw = null_mut();
        // SAFETY: HIP only looks the address up, and the other pointer is to a local.
        unsafe { call!(hipHostGetDevicePointer(&mut raw, host, 0)) }.map(|()| raw)
    };
    let raw = on_current_device()?;
    if raw != host {
        for device in Device::all()? {
            let _current = device.enter()?;
            if on_current_device()? != raw {
                let message = "the devices have registered memory at different addresses; use a `PinnedBuffer`";
                return Err(Error::new(ErrorKind::NotSupported, message));
            }
        }
    }
    Ok(raw)
}
