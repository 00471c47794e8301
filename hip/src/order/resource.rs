//! Something that device work uses, and the record of that work.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::handover::{Handovers, LANES};
use super::records::Pending;
use super::timeline::Timeline;
use crate::device::Device;
use crate::ffi::{Handle, lock};
use crate::reentry;

/// Where memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On one device.
    Device,
    /// On one device, from a [`MemoryPool`](crate::MemoryPool). Peer access does not extend to it.
    Pooled,
    /// On the host, page-locked, and within reach of every device.
    Pinned,
    /// Wherever it was last used, and within reach of the host and every device.
    Managed,
}

impl MemoryKind {
    pub(crate) fn is_host_visible(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }
}

/// How a resource is given back to HIP.
pub(crate) trait Backing: Send + Sync {
    /// # Safety
    /// `raw` is the resource's handle, and `pending` is all the work that still uses it.
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending);
}

/// How many readers and writers of one kind there are.
#[derive(Clone, Copy, Default)]
pub(super) struct Holders(pub(super) [usize; 2]);

impl Holders {
    pub(super) fn exclude(self, write: bool) -> bool {
        let [readers, writers] = self.0;
        writers > 0 || (write && readers > 0)
    }
}

#[derive(Default)]
pub(super) struct State {
    pub(super) pending: Pending,
    pub(super) handovers: Handovers,
    /// Graphs borrow nothing, so the compiler cannot keep their launches away from host views.
    pub(super) host_views: Holders,
    pub(super) graph_launches: Holders,
}

/// An allocation, a module or an instantiated graph. It is released when its work is done.
pub(crate) struct Resource {
    /// An epoch in which a write to all of it was put on record.
    pub(super) written: AtomicU64,
    /// For each lane, an epoch in which a use of all of it was put on record.
    pub(super) read: [AtomicU64; LANES],
    /// What threads remember its parts by, or 0 until one does.
    pub(super) id: AtomicU64,
    /// Whether the host has had to wait for work that only reads it.
    pub(super) host_awaits_reads: AtomicBool,
    /// The capture that an allocator handed it out in, until another capture uses it. Otherwise 0.
    pub(crate) private_to: AtomicU64,
    disowned: AtomicBool,
    raw: Handle<c_void>,
    span: Range<usize>,
    /// Where the elements end, which in an allocator's block may be before the span does.
    end_of_elements: AtomicUsize,
    device: Device,
    kind: MemoryKind,
    pub(super) state: Mutex<State>,
    backing: ManuallyDrop<Box<dyn Backing>>,
}

impl Resource {
    /// The span of a resource that is not one range of addresses.
    pub(crate) const EVERYTHING: Range<usize> = 0..usize::MAX;

    /// # Safety
    /// `backing` may release `raw` once the recorded work is done.
    #[inline]
    pub(crate) unsafe fn new(
        raw: *mut c_void,
        span: Range<usize>,
        device: Device,
        kind: MemoryKind,
        backing: Box<dyn Backing>,
    ) -> Arc<Self> {
        // Built in place: `Arc::new` would build it on the stack, and copy it.
        let resource = Arc::<Self>::new_uninit();
        let place = Arc::as_ptr(&resource).cast_mut().cast::<Self>();
        let value = Self {
            written: AtomicU64::new(0),
            read: [const { AtomicU64::new(0) }; LANES],
            id: AtomicU64::new(0),
            host_awaits_reads: AtomicBool::new(false),
            private_to: AtomicU64::new(0),
            disowned: AtomicBool::new(false),
            raw: Handle(raw),
            end_of_elements: AtomicUsize::new(span.end),
            span,
            device,
            kind,
            state: Mutex::default(),
            backing: ManuallyDrop::new(backing),
        };
        // SAFETY: the allocation is new, so nothing else refers to it.
        unsafe {
            place.write(value);
            resource.assume_init()
        }
    }

    /// A resource for the addresses `span` of this one. It inherits the work on them, and gives
    /// its own back when it is dropped, so that neither has to wait.
    ///
    /// # Safety
    /// `span` is within this one, and nothing else uses it while the part lives.
    pub(crate) unsafe fn part(self: &Arc<Self>, span: Range<usize>) -> Arc<Self> {
        let inherited = lock(&self.state).pending.within(&span);
        let (raw, backing) = (self.raw().with_addr(span.start), PartOf(self.clone()));
        // SAFETY: the backing keeps the memory allocated, and releases nothing itself.
        let part = unsafe { Self::new(raw, span, self.device, self.kind, Box::new(backing)) };
        lock(&part.state).pending = inherited;
        part
    }

    /// Whether `timeline` could write `range` without waiting for another stream.
    pub(crate) fn is_clear_for(&self, timeline: &Timeline, range: &Range<usize>) -> bool {
        lock(&self.state).pending.admits(timeline, range, true)
    }

    /// Says how much of it has elements, so that a use of them all counts as one of the whole.
    #[inline]
    pub(crate) fn set_size_of_elements(&self, bytes: usize) {
        self.end_of_elements.store(self.span.start + bytes, Relaxed);
    }

    #[inline]
    pub(super) fn elements(&self) -> Range<usize> {
        self.span.start..self.end_of_elements.load(Relaxed)
    }

    /// Leaves the release to someone else. What the backing holds then lives for ever.
    pub(crate) fn disown(&self) {
        self.disowned.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn raw(&self) -> *mut c_void {
        self.raw.0
    }

    #[inline]
    pub(crate) fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.device
    }

    #[inline]
    pub(crate) fn kind(&self) -> MemoryKind {
        self.kind
    }

    #[inline]
    pub(crate) fn is_local_to(&self, device: Device) -> bool {
        self.device == device || self.kind.is_host_visible()
    }
}

impl Drop for Resource {
    #[inline]
    fn drop(&mut self) {
        if *self.disowned.get_mut() {
            return;
        }
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (raw, pending) = (self.raw, std::mem::take(&mut state.pending));
        // SAFETY: this is the field's last use, and nothing can add work to a resource that is
        // being dropped.
        unsafe {
            let backing = ManuallyDrop::take(&mut self.backing);
            reentry::release(move || backing.release({ raw }.0, pending));
        }
    }
}

struct PartOf(Arc<Resource>);

impl Backing for PartOf {
    unsafe fn release(self: Box<Self>, _: *mut c_void, pending: Pending) {
        lock(&self.0.state).pending.merge(pending);
    }
}
