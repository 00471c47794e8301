//! Stream-ordered allocation.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::Pod;
use hip_sys::{
    hipMemAccessDesc, hipMemAccessFlags, hipMemAllocationType, hipMemLocation, hipMemLocationType,
    hipMemPool_t, hipMemPoolAttr, hipMemPoolProps, ihipMemPoolHandle_t,
};

use super::allocate;
use super::buffer::DeviceBuffer;
use super::kind::OnDevice;
use crate::device::Device;
use crate::error::Result;
use crate::ffi::{Handle, call};
use crate::order::{Backing, MemoryKind, Pending, Resource};
use crate::reentry;
use crate::stream::{Access, Route, Stream};

/// An allocator whose buffers are allocated and freed in stream order, so that dropping one does
/// not wait for the device.
///
/// Nothing uses a pool unless asked to: some ROCm releases have had faults in them.
#[derive(Clone, Debug)]
pub struct MemoryPool(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    raw: Handle<ihipMemPoolHandle_t>,
    device: Device,
}

impl Drop for Pool {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: the pool is ours and has no buffers. HIP lets frees that are enqueued outlive it.
        reentry::release(move || drop(unsafe { call!(hipMemPoolDestroy({ raw }.0)) }));
    }
}

/// Gives memory back to its pool on the stream that allocated it.
struct Pooled {
    stream: Stream,
    _pool: MemoryPool,
}

impl Backing for Pooled {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        let timeline = &self.stream.timeline;
        if !raw.is_null()
            && let Ok(_current) = timeline.device().enter()
            && pending.wait_on(timeline).is_ok()
        {
            // SAFETY: the allocation is ours, and the stream is behind all the work that uses it.
            let _ = unsafe { call!(hipFreeAsync(raw, timeline.raw())) };
        }
    }
}

impl MemoryPool {
    /// A new, empty pool.
    #[doc(alias = "hipMemPoolCreate", alias = "hipMemPoolDestroy")]
    pub fn new(device: Device) -> Result<Self> {
        let _current = device.enter()?;
        let mut properties = hipMemPoolProps {
            allocType: hipMemAllocationType::hipMemAllocationTypePinned,
            ..Default::default()
        };
        properties.location.type_ = hipMemLocationType::hipMemLocationTypeDevice;
        properties.location.id = device.as_raw();
        let mut raw = null_mut();
        // SAFETY: the pointers are to locals, and the new pool is ours.
        unsafe {
            call!(hipMemPoolCreate(&mut raw, &properties))?;
            Ok(Self::from_raw(device, raw))
        }
    }

    /// Takes over a pool that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is from `hipMemPoolCreate` for `device`, and nothing else destroys it.
    pub unsafe fn from_raw(device: Device, raw: hipMemPool_t) -> Self {
        let pool = Self(Arc::new(Pool {
            raw: Handle(raw),
            device,
        }));
        // Only copies between devices need this, and a pool is of use without those.
        let _ = pool.open_to_peers();
        pool
    }

    /// Once a peer has access to a device, HIP 7 takes that to cover the device's pools, which it
    /// does not, and a copy from or to the peer then faults.
    fn open_to_peers(&self) -> Result<()> {
        let _current = self.device().enter()?;
        for peer in Device::all()? {
            if peer != self.device() && peer.can_access_peer(self.device())? {
                let access = hipMemAccessDesc {
                    location: hipMemLocation {
                        type_: hipMemLocationType::hipMemLocationTypeDevice,
                        id: peer.as_raw(),
                    },
                    flags: hipMemAccessFlags::hipMemAccessFlagsProtReadWrite,
                };
                // SAFETY: the pool is alive, and there is one description.
                unsafe { call!(hipMemPoolSetAccess(self.as_raw(), &access, 1)) }?;
            }
        }
        Ok(())
    }

    /// The C handle.
    pub fn as_raw(&self) -> hipMemPool_t {
        self.0.raw.0
    }

    /// Gives up the C handle, for the caller to destroy once its clones and buffers are gone.
    pub fn into_raw(self) -> hipMemPool_t {
        std::mem::ManuallyDrop::new(self).as_raw()
    }

    /// The pool's device.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// As [`Stream::zeros`], from the pool. The buffer keeps the pool and the stream alive.
    #[doc(
        alias = "hipMallocFromPoolAsync",
        alias = "hipMallocAsync",
        alias = "hipFreeAsync"
    )]
    pub fn zeros<T: Pod>(&self, stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
        // SAFETY: the elements are written before the buffer is handed out.
        stream.zeroed(unsafe { self.uninit(stream, len) }?)
    }

    /// As [`zeros`](Self::zeros), without initialising.
    ///
    /// # Safety
    /// Each element is written before it is read.
    pub unsafe fn uninit<T: Pod>(&self, stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
        let device = self.device();
        stream.device().require_same("pool", device)?;
        // SAFETY: the pool and the stream are alive, and `raw` is a valid place for the result.
        let (raw, bytes) = allocate::with::<T>(device, len, |raw, bytes| unsafe {
            call!(hipMallocFromPoolAsync(
                raw,
                bytes,
                self.as_raw(),
                stream.as_raw()
            ))
        })?;
        let (span, backing) = (
            raw.addr()..raw.addr() + bytes,
            Box::new(Pooled {
                stream: stream.clone(),
                _pool: self.clone(),
            }),
        );
        // SAFETY: the allocation is new, and from this pool.
        let mut buffer = unsafe {
            DeviceBuffer::whole(
                Resource::new(raw, span, device, MemoryKind::Pooled, backing),
                len,
                OnDevice,
            )
        };
        // The memory is not ours until the stream gets here, so other streams must wait for that.
        stream.submit(Route::Immediate, [Access::write(&mut buffer).touch], |_| {
            Ok(())
        })?;
        Ok(buffer)
    }

    /// How many freed bytes the pool keeps for reuse when a stream is synchronised. HIP's default
    /// is none.
    #[doc(alias = "hipMemPoolSetAttribute")]
    pub fn set_release_threshold(&self, bytes: usize) -> Result<()> {
        let _current = self.device().enter()?;
        let (attribute, mut bytes) = (hipMemPoolAttr::hipMemPoolAttrReleaseThreshold, bytes as u64);
        // SAFETY: the pool is alive, and this attribute is a `u64`.
        unsafe {
            call!(hipMemPoolSetAttribute(
                self.as_raw(),
                attribute,
                (&raw mut bytes).cast()
            ))
        }
    }

    /// See [`set_release_threshold`](Self::set_release_threshold).
    #[doc(alias = "hipMemPoolGetAttribute")]
    pub fn release_threshold(&self) -> Result<usize> {
        self.bytes(hipMemPoolAttr::hipMemPoolAttrReleaseThreshold)
    }

    /// The bytes in the pool's buffers.
    pub fn used_bytes(&self) -> Result<usize> {
        self.bytes(hipMemPoolAttr::hipMemPoolAttrUsedMemCurrent)
    }

    /// The bytes that the pool has taken from the device, used or not.
    pub fn reserved_bytes(&self) -> Result<usize> {
        self.bytes(hipMemPoolAttr::hipMemPoolAttrReservedMemCurrent)
    }

    fn bytes(&self, attribute: hipMemPoolAttr) -> Result<usize> {
        let _current = self.device().enter()?;
        let mut bytes = 0u64;
        // SAFETY: the pool is alive, and the callers' attributes are `u64`s.
        unsafe {
            call!(hipMemPoolGetAttribute(
                self.as_raw(),
                attribute,
                (&raw mut bytes).cast()
            ))
        }?;
        Ok(usize::try_from(bytes).unwrap_or(usize::MAX))
    }

    /// Gives unused memory back to the device, down to `bytes` reserved.
    #[doc(alias = "hipMemPoolTrimTo")]
    pub fn trim_to(&self, bytes: usize) -> Result<()> {
        let _current = self.device().enter()?;
        // SAFETY: the pool is alive.
        unsafe { call!(hipMemPoolTrimTo(self.as_raw(), bytes)) }
    }
}
