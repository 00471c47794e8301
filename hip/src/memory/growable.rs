//! Device memory that grows in place, by mapping more of it behind reserved addresses.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use hip_sys::{
    Version, hipMemAccessDesc, hipMemAccessFlags, hipMemAllocationGranularity_flags,
    hipMemAllocationProp, hipMemAllocationType, hipMemLocation, hipMemLocationType,
    ihipMemGenericAllocationHandle,
};

use super::allocate;
use super::buffer::Buffer;
use super::kind::{Memory, sealed};
use crate::device::{Attribute, Device};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call, lock};
use crate::order::{Backing, MemoryKind, Pending, Resource, Touch};
use crate::stream::Stream;

/// Memory is mapped in multiples of this at least, since HIP would take single pages of 4 KiB.
const STEP: usize = 2 << 20;

/// The start and the end of each mapping, in every buffer.
static MAPPINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// The end of the mapping that has `address`, if that is in a growable buffer.
fn end_of_mapping(address: usize) -> Option<usize> {
    let (_, &end) = lock(&MAPPINGS).range(..=address).next_back()?;
    (address < end).then_some(end)
}

/// Whether the memory lies in more than one mapping, which HIP's 2D copies refuse.
pub(super) fn crosses_seam(touch: Touch<'_>) -> bool {
    end_of_mapping(touch.start).is_some_and(|end| end < touch.start + touch.bytes)
}

/// Refuses a copy that involves a device with no mapping of the memory. HIP may run it on the
/// stream's device or on that of either end, and lets it fault.
pub(super) fn require_mapped(ends: [Option<Touch<'_>>; 2], stream: Device) -> Result<()> {
    let ends = ends
        .into_iter()
        .flatten()
        .filter(|end| !end.resource.kind().is_host_visible());
    for end in ends.clone() {
        let owner = end.resource.device();
        for device in ends
            .clone()
            .map(|end| end.resource.device())
            .chain([stream])
        {
            if device != owner
                && end_of_mapping(end.start).is_some()
                && !device.can_access_peer(owner)?
            {
                let message = format!(
                    "{device} cannot reach a growable buffer of {owner}; copy by way of a plain buffer there"
                );
                return Err(Error::new(ErrorKind::DeviceMismatch, message));
            }
        }
    }
    Ok(())
}

/// An array in one device's memory that grows without moving, so nothing is copied, and graphs that
/// captured it stay valid. Its methods are those of [`Buffer`].
pub type GrowableBuffer<T> = Buffer<T, Growable>;

/// The memory of a [`GrowableBuffer`].
#[derive(Debug)]
pub struct Growable {
    max_len: usize,
    step: usize,
    chunks: Chunks,
}

impl sealed::Sealed for Growable {}
impl Memory for Growable {}

/// What is mapped, in order, with the sizes.
type Chunks = Arc<Mutex<Vec<(Handle<ihipMemGenericAllocationHandle>, usize)>>>;

struct Unmap {
    device: Device,
    reserved: usize,
    chunks: Chunks,
}

impl Backing for Unmap {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        let release = || {
            pending.wait_on_host()?;
            let (_current, mut at) = (self.device.enter()?, raw);
            // SAFETY: the mappings and the addresses are ours, and no work uses them any more.
            unsafe {
                for &(chunk, bytes) in lock(&self.chunks).iter() {
                    lock(&MAPPINGS).remove(&at.addr());
                    call!(hipMemUnmap(at, bytes))?;
                    call!(hipMemRelease(chunk.0))?;
                    at = at.wrapping_byte_add(bytes);
                }
                call!(hipMemAddressFree(raw, self.reserved))
            }
        };
        if !raw.is_null() {
            let _: Result<()> = release();
        }
    }
}

fn location(device: Device) -> hipMemLocation {
    hipMemLocation {
        type_: hipMemLocationType::hipMemLocationTypeDevice,
        id: device.as_raw(),
    }
}

fn properties(device: Device) -> hipMemAllocationProp {
    hipMemAllocationProp {
        type_: hipMemAllocationType::hipMemAllocationTypePinned,
        location: location(device),
        ..Default::default()
    }
}

impl<T: Pod> GrowableBuffer<T> {
    /// An empty buffer that can grow to `max_len` elements. This takes addresses, but no memory.
    ///
    /// # Errors
    /// [`ErrorKind::NotSupported`] if the device has no virtual memory, or HIP is older than 6.4.
    #[doc(
        alias = "hipMemAddressReserve",
        alias = "hipMemAddressFree",
        alias = "hipMemGetAllocationGranularity"
    )]
    pub fn reserve(device: Device, max_len: usize) -> Result<Self> {
        if device.attribute(Attribute::VirtualMemoryManagementSupported)? == 0 {
            let message = format!("{device} has no virtual memory; allocate anew and copy instead");
            return Err(Error::new(ErrorKind::NotSupported, message));
        }
        if crate::device::version()? < Version::new(6, 4, 0) {
            let message = "a growable buffer needs HIP 6.4, since earlier ones cannot fill across its mappings";
            return Err(Error::new(ErrorKind::NotSupported, message));
        }
        let (mut step, mut reserved) = (STEP, 0);
        let (raw, bytes) = allocate::with::<T>(device, max_len, |raw, bytes| {
            let best = hipMemAllocationGranularity_flags::hipMemAllocationGranularityRecommended;
            // SAFETY: the pointers are to locals.
            unsafe {
                call!(hipMemGetAllocationGranularity(
                    &mut step,
                    &properties(device),
                    best
                ))
            }?;
            step = STEP.next_multiple_of(step.max(1));
            reserved = bytes.next_multiple_of(step);
            // SAFETY: `raw` is a valid place for the result.
            unsafe { call!(hipMemAddressReserve(raw, reserved, 0, null_mut(), 0)) }
        })?;
        let chunks = Chunks::default();
        let backing = Box::new(Unmap {
            device,
            reserved,
            chunks: chunks.clone(),
        });
        let span = raw.addr()..raw.addr() + bytes;
        // SAFETY: the addresses are new, and the buffer has none of the unmapped elements.
        Ok(unsafe {
            let resource = Resource::new(raw, span, device, MemoryKind::Device, backing);
            Self::whole(
                resource,
                0,
                Growable {
                    max_len,
                    step,
                    chunks,
                },
            )
        })
    }

    /// The most elements that the buffer can grow to.
    pub fn max_len(&self) -> usize {
        self.memory().max_len
    }

    /// Lengthens the buffer to `len` elements, unless it has that many, and enqueues zeroing the
    /// new ones. Memory is mapped in steps of 2 MiB, for which HIP may wait for the device.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfBounds`] past [`max_len`](Self::max_len), [`ErrorKind::OutOfMemory`], and
    /// [`ErrorKind::Capture`] during a capture. The buffer then stays as it was.
    #[doc(
        alias = "hipMemCreate",
        alias = "hipMemMap",
        alias = "hipMemSetAccess",
        alias = "hipMemUnmap",
        alias = "hipMemRelease"
    )]
    pub fn grow_to(&mut self, stream: &Stream, len: usize) -> Result<()> {
        let (before, max_len) = (self.len(), self.max_len());
        if len <= before {
            return Ok(());
        }
        if len > max_len {
            let message = format!("cannot grow to {len} elements, since {max_len} were reserved");
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        stream.forbid_capture("growing a buffer")?;
        stream.device().require_same("buffer", self.device())?;
        let bytes = len * size_of::<T>();
        self.map_up_to(bytes).map_err(|error| {
            error.context(format_args!(
                "cannot grow to {bytes} bytes on {}",
                self.device()
            ))
        })?;
        // SAFETY: the elements are mapped, and are either zeroed or taken back.
        unsafe {
            self.set_len(len);
            let zeroed = self
                .slice_mut(before..)
                .and_then(|new| stream.fill(new.into_bytes(), 0));
            zeroed.inspect_err(|_| self.set_len(before))
        }
    }

    fn map_up_to(&self, bytes: usize) -> Result<()> {
        let (device, mut chunks) = (self.device(), lock(&self.memory().chunks));
        let mapped: usize = chunks.iter().map(|&(_, bytes)| bytes).sum();
        let more = bytes
            .next_multiple_of(self.memory().step)
            .saturating_sub(mapped);
        if more == 0 {
            return Ok(());
        }
        // Enabling peer access does not extend to mapped memory, so every possible peer gets it now.
        let mut access = Vec::new();
        for user in Device::all()? {
            if user == device || user.can_access_peer(device)? {
                access.push(hipMemAccessDesc {
                    location: location(user),
                    flags: hipMemAccessFlags::hipMemAccessFlagsProtReadWrite,
                });
            }
        }
        let _current = device.enter()?;
        let start = self.as_raw().cast::<c_void>();
        let (at, mut chunk) = (start.wrapping_byte_add(mapped), null_mut());
        // SAFETY: the addresses are reserved and unmapped. A failure undoes the steps before it.
        unsafe {
            call!(hipMemCreate(&mut chunk, more, &properties(device), 0))?;
            let open = |at, bytes| -> Result<()> {
                call!(hipMemSetAccess(at, bytes, access.as_ptr(), access.len()))
            };
            // HIP 7 compares the size with those of the buffer's mappings, but not from `at` on.
            let open_new = |()| {
                (open(at, more).or_else(|_| open(start, mapped + more)))
                    .inspect_err(|_| _ = hip_sys::hipMemUnmap(at, more))
            };
            (call!(hipMemMap(at, more, 0, chunk, 0)).and_then(open_new))
                .inspect_err(|_| _ = hip_sys::hipMemRelease(chunk))?;
        }
        lock(&MAPPINGS).insert(at.addr(), at.addr() + more);
        chunks.push((Handle(chunk), more));
        Ok(())
    }
}
