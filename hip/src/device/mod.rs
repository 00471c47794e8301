//! Devices, and the thread's current one.

mod attribute;
mod fault;
mod properties;
mod version;

use std::cell::Cell;
use std::ffi::c_int;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use hip_sys::{hipDeviceProp_tR0600, hipError_t};

pub use self::attribute::{Attribute, Limit};
pub(crate) use self::fault::{require_no_fault, survives_faults};
pub use self::properties::{MemoryInfo, Properties};
pub use self::version::version;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{buffer_text, call, lock};
use crate::reentry;

/// The pairs (device, peer) for which peer access is on.
static PEERS: Mutex<Vec<(Device, Device)>> = Mutex::new(Vec::new());

/// Whether HIP sees exactly one device. A process's devices never change.
static ONLY_ONE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether this thread has entered the only device. It can then have no other, and asking HIP
    /// costs more than all our checks together. It asks once, which on NVIDIA gives it a context.
    static SETTLED: Cell<bool> = const { Cell::new(false) };
}

/// One GPU.
///
/// Every object remembers its device, and every call leaves the thread's current device as it
/// found it, so there is nothing to set up on a new thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device(c_int);

impl Device {
    /// The device with this number, counting from 0.
    ///
    /// # Errors
    /// [`ErrorKind::Load`] without ROCm, [`ErrorKind::NoDevice`] without a GPU, and
    /// [`ErrorKind::InvalidDevice`] if there are too few.
    #[doc(alias = "hipDeviceGet")]
    pub fn new(id: usize) -> Result<Self> {
        let count = visible_devices()?;
        if id >= count {
            let message = format!("there is no device {id}: HIP sees {count}, numbered from 0");
            return Err(Error::new(ErrorKind::InvalidDevice, message));
        }
        Ok(Self(id as c_int))
    }

    /// How many devices HIP sees, which may be none.
    ///
    /// # Errors
    /// [`ErrorKind::Load`] without ROCm.
    #[doc(alias = "hipGetDeviceCount")]
    pub fn count() -> Result<usize> {
        match visible_devices() {
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(0),
            other => other,
        }
    }

    /// Every device, in order.
    pub fn all() -> Result<Vec<Self>> {
        Ok((0..Self::count()? as c_int).map(Self).collect())
    }

    /// The calling thread's current device.
    #[doc(alias = "hipGetDevice")]
    #[inline]
    pub fn current() -> Result<Self> {
        reentry::forbid()?;
        let mut id = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(hipGetDevice(&mut id)) }?;
        Ok(Self(id))
    }

    /// Makes this the thread's current device until the guard is dropped, for code that calls
    /// HIP directly.
    #[doc(alias = "hipSetDevice")]
    pub fn make_current(self) -> Result<DeviceGuard> {
        let previous = Self::current()?;
        self.select()?;
        Ok(DeviceGuard {
            restore: Some(previous),
            thread: PhantomData,
        })
    }

    /// As [`make_current`](Self::make_current), around calls that leave the current device alone.
    #[inline(always)]
    pub(crate) fn enter(self) -> Result<DeviceGuard> {
        if !SETTLED.get() || reentry::in_callback() {
            return self.enter_by_asking();
        }
        Ok(DeviceGuard {
            restore: None,
            thread: PhantomData,
        })
    }

    fn enter_by_asking(self) -> Result<DeviceGuard> {
        let restore = Some(Self::current()?).filter(|&previous| previous != self);
        SETTLED.set(ONLY_ONE.load(Ordering::Relaxed));
        if restore.is_some() {
            self.select()?;
        }
        Ok(DeviceGuard {
            restore,
            thread: PhantomData,
        })
    }

    /// As [`enter`](Self::enter), around foreign code, which may change the current device.
    pub(crate) fn enter_foreign(self) -> Result<DeviceGuard> {
        let mut guard = self.enter()?;
        if !SETTLED.get() {
            guard.restore.get_or_insert(self);
        }
        Ok(guard)
    }

    fn restore(self) {
        // Asking is cheaper than selecting, which on AMD also sets the thread's NUMA policy.
        if Self::current() != Ok(self) {
            let _ = self.select();
        }
    }

    fn select(self) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { call!(hipSetDevice(self.0)) }
    }

    /// The device's number.
    pub fn id(self) -> usize {
        self.0 as usize
    }

    /// The number as C takes it.
    pub fn as_raw(self) -> c_int {
        self.0
    }

    /// The same as [`as_raw`](Self::as_raw), since a device number owns nothing.
    pub fn into_raw(self) -> c_int {
        self.0
    }

    /// The device that C calls `raw`. The number is checked, so this is safe.
    pub fn from_raw(raw: c_int) -> Result<Self> {
        let negative = |_| {
            Error::new(
                ErrorKind::InvalidDevice,
                format!("there is no device {raw}"),
            )
        };
        Self::new(usize::try_from(raw).map_err(negative)?)
    }

    /// The device's name, sizes and limits.
    #[doc(
        alias = "hipGetDeviceProperties",
        alias = "hipGetDevicePropertiesR0600"
    )]
    pub fn properties(self) -> Result<Properties> {
        let mut raw = Box::<hipDeviceProp_tR0600>::default();
        // SAFETY: the struct is the one that this version of the function fills.
        unsafe { call!(hipGetDevicePropertiesR0600(&mut *raw, self.0)) }?;
        Ok(Properties::new(raw))
    }

    /// The product name.
    pub fn name(self) -> Result<String> {
        Ok(self.properties()?.name().to_owned())
    }

    /// The architecture as the compiler takes it, such as `gfx90a:sramecc+:xnack-`.
    pub fn arch(self) -> Result<String> {
        Ok(self.properties()?.arch().to_owned())
    }

    /// The PCI address, such as `0000:03:00.0`.
    #[doc(alias = "hipDeviceGetPCIBusId")]
    pub fn pci_bus_id(self) -> Result<String> {
        let mut text = [0; 64];
        // SAFETY: the length is the buffer's.
        unsafe {
            call!(hipDeviceGetPCIBusId(
                text.as_mut_ptr(),
                text.len() as c_int,
                self.0
            ))
        }?;
        Ok(buffer_text(&text))
    }

    /// One attribute; cheaper than reading all the [`properties`](Self::properties).
    #[doc(alias = "hipDeviceGetAttribute")]
    pub fn attribute(self, attribute: Attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: `Attribute` lists only attributes for which HIP writes one `int`.
        unsafe {
            call!(hipDeviceGetAttribute(
                &mut value,
                attribute.as_raw(),
                self.0
            ))
        }?;
        Ok(value)
    }

    /// Free and total memory.
    #[doc(alias = "hipMemGetInfo")]
    pub fn memory_info(self) -> Result<MemoryInfo> {
        let _current = self.enter()?;
        let mut info = MemoryInfo { free: 0, total: 0 };
        // SAFETY: the pointers are to a local.
        unsafe { call!(hipMemGetInfo(&mut info.free, &mut info.total)) }?;
        Ok(info)
    }

    /// The value of a limit, in bytes.
    #[doc(alias = "hipDeviceGetLimit")]
    pub fn limit(self, limit: Limit) -> Result<usize> {
        let _current = self.enter()?;
        let mut bytes = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(hipDeviceGetLimit(&mut bytes, limit.as_raw())) }?;
        Ok(bytes)
    }

    /// Sets a limit, in bytes.
    #[doc(alias = "hipDeviceSetLimit")]
    pub fn set_limit(self, limit: Limit, bytes: usize) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: takes no pointer.
        unsafe { call!(hipDeviceSetLimit(limit.as_raw(), bytes)) }
            .map_err(|error| error.context(format_args!("cannot set {limit:?} to {bytes} bytes")))
    }

    /// The lowest and the highest stream priority. Higher priorities are smaller numbers.
    #[doc(alias = "hipDeviceGetStreamPriorityRange")]
    pub fn stream_priority_range(self) -> Result<(i32, i32)> {
        let _current = self.enter()?;
        let (mut lowest, mut highest) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(hipDeviceGetStreamPriorityRange(&mut lowest, &mut highest)) }?;
        Ok((lowest, highest))
    }

    /// Waits for all streams of the device. HIP fails this, and the capture, while any thread captures.
    #[doc(alias = "hipDeviceSynchronize")]
    pub fn synchronize(self) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: takes no pointer.
        unsafe { call!(hipDeviceSynchronize()) }.and_then(|()| require_no_fault())
    }

    /// Whether this device's kernels can be given access to the memory of `peer`.
    #[doc(alias = "hipDeviceCanAccessPeer")]
    pub fn can_access_peer(self, peer: Self) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(hipDeviceCanAccessPeer(&mut can, self.0, peer.0)) }?;
        Ok(can != 0)
    }

    /// Lets this device's kernels use the buffers of `peer`. Copies do not need it, and doing it
    /// twice is harmless.
    #[doc(alias = "hipDeviceEnablePeerAccess")]
    pub fn enable_peer_access(self, peer: Self) -> Result<()> {
        let _current = self.enter()?;
        let mut peers = lock(&PEERS);
        let already = Some(hipError_t::hipErrorPeerAccessAlreadyEnabled.0 as i32);
        // SAFETY: takes no pointer.
        match unsafe { call!(hipDeviceEnablePeerAccess(peer.0, 0)) } {
            Err(error) if error.code() != already => {
                return Err(error.context(format_args!("{self} cannot access {peer}")));
            }
            _ if !peers.contains(&(self, peer)) => peers.push((self, peer)),
            _ => {}
        }
        Ok(())
    }

    /// Undoes [`enable_peer_access`](Self::enable_peer_access).
    ///
    /// # Safety
    /// No pending work on this device, and no graph that is launched later, uses memory of `peer`.
    #[doc(alias = "hipDeviceDisablePeerAccess")]
    pub unsafe fn disable_peer_access(self, peer: Self) -> Result<()> {
        let _current = self.enter()?;
        let mut peers = lock(&PEERS);
        peers.retain(|&pair| pair != (self, peer));
        // SAFETY: the caller vouches that nothing relies on the mapping.
        unsafe { call!(hipDeviceDisablePeerAccess(peer.0)) }
    }

    /// Whether this device's kernels may touch memory that lives on `owner`.
    pub(crate) fn reaches(self, owner: Self) -> bool {
        self == owner || lock(&PEERS).contains(&(self, owner))
    }

    /// Refuses an object that must be on this device, the stream's, and is not.
    pub(crate) fn require_same(self, what: &str, owner: Self) -> Result<()> {
        if self != owner {
            let message = format!("the {what} belongs to {owner}, but the stream to {self}");
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        Ok(())
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {}", self.0)
    }
}

fn visible_devices() -> Result<usize> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(hipGetDeviceCount(&mut count)) }?;
    ONLY_ONE.store(count == 1, Ordering::Relaxed);
    Ok(count as usize)
}

/// Restores the thread's previous device when dropped. See [`Device::make_current`].
#[derive(Debug)]
#[must_use = "the previous device is restored as soon as the guard is dropped"]
pub struct DeviceGuard {
    restore: Option<Device>,
    thread: PhantomData<*const ()>,
}

impl Drop for DeviceGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(previous) = self.restore {
            previous.restore();
        }
    }
}
