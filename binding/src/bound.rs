//! A library's handle, bound to a stream.

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;
use std::sync::Arc;

use binding_base::{Owned, Shared};
use hip::sys::hipStream_t;
use hip::{Access, Device, MemoryKind, Queue, Stream};

use crate::error::Refusal;
use crate::operand::Operand;

/// Points a library's handle at a stream. Where each call takes the stream, it does nothing.
pub type SetStream<T, E> = unsafe fn(*mut T, hipStream_t) -> Result<(), E>;

/// A C handle `T` that works on one stream, in a crate whose error is `E`.
///
/// Its calls are ordered and captured like any work of [`hip`], with the stream's device current.
/// The C handle lives until they are done, and as long as a graph that captured one. No library
/// locks its handles, so this is `Send` but not `Sync`.
pub struct Bound<T: 'static, E> {
    /// Other owners do nothing but keep it alive. It is `None` only once `into_raw` has taken it.
    shared: Option<Arc<Shared<T>>>,
    raw: *mut T,
    stream: Stream,
    set_stream: SetStream<T, E>,
    /// The stream that the C handle is set to: ours, or within a call a capture's private one.
    current: Cell<hipStream_t>,
}

// SAFETY: `raw` is that of an `Owned`, which is `Send`, and HIP's streams belong to no thread.
unsafe impl<T, E> Send for Bound<T, E> {}

impl<T, E: From<hip::Error> + From<Refusal>> Bound<T, E> {
    /// Makes a handle with `create` while the stream's device is current, and sets it to `stream`.
    ///
    /// # Safety
    /// `set_stream` is sound for that handle and any live stream of the device, null included. The
    /// handle does not belong to another device.
    pub unsafe fn new(
        stream: &Stream,
        create: impl FnOnce() -> Result<Owned<T>, E>,
        set_stream: SetStream<T, E>,
    ) -> Result<Self, E> {
        let _current = stream.device().make_current()?;
        let owned = create()?;
        // SAFETY: the caller vouches for the function, and the result keeps the stream alive.
        unsafe { set_stream(owned.as_raw(), stream.as_raw()) }?;
        Ok(Self {
            raw: owned.as_raw(),
            shared: Some(Arc::new(Shared(owned))),
            stream: stream.clone(),
            set_stream,
            current: Cell::new(stream.as_raw()),
        })
    }

    /// Queues `work`, which gets the C handle, the operands' addresses and the queue.
    ///
    /// # Errors
    /// [`Refusal::DeviceMismatch`] if an operand is in another device's memory, those of
    /// [`Stream::enqueue`], and whatever `work` returns.
    #[inline(always)]
    pub fn run<const N: usize, R>(
        &self,
        operands: [Operand<'_>; N],
        work: impl FnOnce(*mut T, [*mut c_void; N], &Queue) -> Result<R, E>,
    ) -> Result<R, E> {
        self.require_local(&operands)?;
        let pointers = operands.each_ref().map(Operand::as_ptr);
        gathered(&operands, None, |accesses| {
            self.enqueue(accesses, |raw, queue| work(raw, pointers, queue))?
        })
    }

    /// [`run`](Self::run) by way of [`repeat`](Self::repeat), whose rules hold for `work`. The call
    /// also has the access `hidden`, without being told where that is.
    #[inline(always)]
    pub fn run_often<const N: usize>(
        &self,
        operands: [Operand<'_>; N],
        hidden: Option<Access<'_>>,
        work: impl FnOnce(*mut T, [*mut c_void; N]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (pointers, mut work) = (std::array::from_fn(|n| operands[n].as_ptr()), Some(work));
        let mut call = || work.take().map_or(Ok(()), |work| work(self.raw, pointers));
        gathered(
            &operands,
            hidden,
            #[inline(always)]
            |accesses| {
                self.stream.repeat(accesses, &mut call).unwrap_or_else(|| {
                    self.require_local(&operands)?;
                    self.enqueue(accesses, |_, _| call())?
                })
            },
        )
    }

    #[inline(always)]
    fn require_local(&self, operands: &[Operand<'_>]) -> Result<(), E> {
        for Operand { name, access } in operands {
            if let Some(access) = access
                && access.device() != self.device()
                && matches!(
                    access.memory_kind(),
                    MemoryKind::Device | MemoryKind::Pooled
                )
            {
                self.require_device(name, access.device())?;
            }
        }
        Ok(())
    }

    /// For the hottest calls: runs `work` at once if it only repeats earlier accesses on this stream,
    /// outside any capture. With `None` nothing has happened, and the caller goes on to
    /// [`run`](Self::run). `work` must not panic or change the current device.
    #[inline(always)]
    pub fn repeat<const N: usize, R>(
        &self,
        accesses: [Access<'_>; N],
        work: impl FnOnce(*mut T) -> R,
    ) -> Option<R> {
        self.stream.repeat(
            &accesses,
            #[inline(always)]
            || work(self.raw),
        )
    }

    /// [`Stream::enqueue`], with the C handle set to the queue's stream. Calls may nest.
    #[inline(always)]
    pub fn enqueue<R>(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(*mut T, &Queue) -> R,
    ) -> Result<R, E> {
        self.stream.enqueue(accesses, |queue| {
            let _detour = match queue.as_raw() == self.current.get() {
                true => None,
                false => Some(self.detour(queue)?),
            };
            Ok(work(self.raw, queue))
        })?
    }

    #[cold]
    fn detour(&self, queue: &Queue) -> Result<Detour<'_, T, E>, E> {
        queue.keep_alive(self.shared.clone());
        let detour = Detour {
            bound: self,
            previous: self.current.replace(queue.as_raw()),
        };
        // SAFETY: the handle is alive, and the queue's stream outlives the detour.
        unsafe { (self.set_stream)(self.raw, queue.as_raw()) }?;
        Ok(detour)
    }

    /// Runs calls that queue nothing, with the device current.
    pub fn query<R>(&self, work: impl FnOnce(*mut T) -> Result<R, E>) -> Result<R, E> {
        let _current = self.device().make_current()?;
        work(self.raw)
    }

    /// Refuses `what` unless `device` is the handle's.
    pub fn require_device(&self, what: &str, device: Device) -> Result<(), E> {
        let own = self.device();
        if device != own {
            let message = format!("{what} is on {device}, but the handle is on {own}");
            return Err(Refusal::DeviceMismatch(message).into());
        }
        Ok(())
    }

    /// Refuses `what` during a capture, which stays intact.
    pub fn forbid_capture(&self, what: &str) -> Result<(), E> {
        if self.stream.is_capturing() {
            let message =
                format!("{what} cannot be part of a graph; do it before or after the capture");
            return Err(Refusal::Capture(message).into());
        }
        Ok(())
    }
}

/// Gives `then` the accesses that there are, at the front of an array, which spares an allocation.
#[inline(always)]
fn gathered<'a, const N: usize, R>(
    operands: &[Operand<'a>; N],
    further: Option<Access<'a>>,
    then: impl FnOnce(&[Access<'a>]) -> R,
) -> R {
    let mut present = operands.iter().filter_map(|operand| operand.access);
    let Some(first) = further.or_else(|| present.next()) else {
        return then(&[]);
    };
    let (mut slots, mut filled) = ([[first; N]; 2], 1);
    let slots = slots.as_flattened_mut();
    for access in present {
        slots[filled] = access;
        filled += 1;
    }
    then(slots.get(..filled).unwrap_or(std::slice::from_ref(&first)))
}

impl<T, E> Bound<T, E> {
    /// The C handle. Calls made with it are neither ordered nor captured.
    #[inline]
    pub fn as_raw(&self) -> *mut T {
        self.raw
    }

    /// Gives up the C handle, set to the null stream. Whoever destroys it must first wait for its
    /// work. While a graph or a [`share`](Self::share) holds it, it stays bound and comes back.
    pub fn into_raw(mut self) -> Result<*mut T, Self> {
        match self.shared.take().map(Arc::try_unwrap) {
            Some(Ok(Shared(owned))) => Ok(owned.into_raw()),
            held => {
                self.shared = held.and_then(Result::err);
                Err(self)
            }
        }
    }

    /// Keeps the C handle alive, for an object that refers to it.
    pub fn share(&self) -> Arc<Shared<T>> {
        self.shared.clone().expect("only `into_raw` takes it")
    }

    /// The stream that calls are queued on.
    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The stream's device.
    #[inline]
    pub fn device(&self) -> Device {
        self.stream.device()
    }
}

impl<T, E> Drop for Bound<T, E> {
    fn drop(&mut self) {
        // A graph may keep the C handle for longer than the stream lives.
        if let Ok(_current) = self.device().make_current() {
            // SAFETY: the handle is alive, and the null stream always is.
            let _ = unsafe { (self.set_stream)(self.raw, null_mut()) };
        }
        self.stream.keep_alive(self.shared.take());
    }
}

impl<T, E> fmt::Debug for Bound<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("raw", &self.raw)
            .field("stream", &self.stream)
            .finish_non_exhaustive()
    }
}

/// Points a handle back from a capture's private stream, before that can be destroyed.
struct Detour<'a, T: 'static, E> {
    bound: &'a Bound<T, E>,
    previous: hipStream_t,
}

impl<T, E> Drop for Detour<'_, T, E> {
    fn drop(&mut self) {
        self.bound.current.set(self.previous);
        // SAFETY: the handle is borrowed, and `previous` is its own stream or an outer detour's.
        let _ = unsafe { (self.bound.set_stream)(self.bound.raw, self.previous) };
    }
}
