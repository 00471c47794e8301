//! A call that has been checked and not yet made.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::null_mut;

use binding::call;
use hip::sys::hipStream_t;
use hip::{Access, DeviceBuffer, DeviceSlice, DeviceSliceMut, Queue};

use crate::kind::Kind;
use crate::{Communicator, DataType, Element, Result};

#[derive(Debug)]
pub(crate) struct Call<'a> {
    pub on: &'a Communicator,
    pub kind: Kind,
    /// As RCCL counts: one rank's share, where the call has shares.
    pub count: usize,
    pub data_type: DataType,
    /// None in place.
    source: Option<Access<'a>>,
    target: Option<Access<'a>>,
    /// The source of an all-to-all in place.
    copy: Option<DeviceBuffer<u8>>,
    stream: Cell<hipStream_t>,
}

impl<'a> Call<'a> {
    pub(crate) fn new<T: Element>(
        on: &'a Communicator,
        kind: Kind,
        source: Option<DeviceSlice<'a, T>>,
        target: Option<DeviceSliceMut<'a, T>>,
    ) -> Result<Self> {
        let lens = [source.map(|s| s.len()), target.as_ref().map(|t| t.len())];
        let (count, mut copy) = (kind.count(on.rank(), on.size(), lens)?, None);
        if let (Kind::AllToAll, None, Some(data)) = (kind, source, &target) {
            let bytes = data.as_slice().as_bytes();
            // SAFETY: the copy writes all of it.
            let room = unsafe { on.scratch.uninit(on.stream(), bytes.len()) }?;
            on.stream().copy(bytes, copy.insert(room))?;
        }
        Ok(Self {
            on,
            kind,
            count,
            data_type: T::DATA_TYPE,
            source: source.map(Access::read),
            target: target.map(Access::write),
            copy,
            stream: Cell::new(on.stream().as_raw()),
        })
    }

    pub(crate) fn accesses(&self) -> [Option<Access<'_>>; 3] {
        let copy = self.copy.as_ref().map(Access::read);
        [self.source, self.target, copy]
    }

    pub(crate) fn enter(&self, queue: &Queue) {
        self.stream.set(queue.as_raw());
        if queue.is_capturing() {
            queue.keep_alive(self.on.owner.clone());
        }
    }

    /// # Safety
    /// The communicator is alive and its device current. The stream, or the open queue that the call
    /// has entered, is ordered for its slices, and the other ranks of this process agree.
    pub(crate) unsafe fn make(&self) -> Result<()> {
        let (n, ty) = (self.count, self.data_type.as_raw());
        let target = self.target.map_or(null_mut(), |target| target.as_ptr());
        let own_share = || target.wrapping_byte_add(self.on.rank() * n * self.data_type.size());
        let (from, to) = match (self.source, &self.copy, self.kind) {
            (Some(source), ..) => (source.as_ptr(), target),
            (_, Some(copy), _) => (copy.as_raw().cast(), target),
            (.., Kind::AllGather) => (own_share(), target),
            (.., Kind::ReduceScatter(_)) => (target, own_share()),
            _ => (target, target),
        };
        macro_rules! queue {
            ($function:ident($($argument:expr),+)) => {
                // SAFETY: the caller's promise. `new` has checked the lengths, and that ranks fit an `int`.
                unsafe { call!($function($($argument),+, self.on.as_raw(), self.stream.get())) }
            };
        }
        match self.kind {
            Kind::AllReduce(by) => queue!(ncclAllReduce(from, to, n, ty, by.as_raw())),
            Kind::Reduce { by, root } => {
                queue!(ncclReduce(from, to, n, ty, by.as_raw(), root as c_int))
            }
            Kind::Broadcast { root } => queue!(ncclBroadcast(from, to, n, ty, root as c_int)),
            Kind::AllGather => queue!(ncclAllGather(from, to, n, ty)),
            Kind::ReduceScatter(by) => queue!(ncclReduceScatter(from, to, n, ty, by.as_raw())),
            Kind::AllToAll => queue!(ncclAllToAll(from, to, n, ty)),
            Kind::Send { to } => queue!(ncclSend(from, n, ty, to as c_int)),
            Kind::Receive { from } => queue!(ncclRecv(to, n, ty, from as c_int)),
        }
    }
}
