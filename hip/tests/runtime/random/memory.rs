//! The kinds of buffer in a program, and the allocators' part in it.

use std::cell::Cell;

use hip::{DeviceBuffer, DeviceSlice, DeviceSliceMut, PinnedBuffer, Result, SharedBuffer};

use super::model::{LEN, Place};

pub(super) enum Memory {
    Device(DeviceBuffer<u32>),
    Pinned(PinnedBuffer<u32>),
    /// The whole, and each half as a view of its own.
    Shared(Box<[SharedBuffer<u32>; 3]>),
}

impl Memory {
    pub(super) fn shared(buffer: DeviceBuffer<u32>) -> Result<Self> {
        let whole = buffer.into_shared();
        let (head, tail) = whole.split_at(LEN / 2)?;
        Ok(Self::Shared(Box::new([head, tail, whole])))
    }

    pub(super) fn slice(&self, place: &Place) -> Result<DeviceSlice<'_, u32>> {
        match self {
            Self::Device(buffer) => buffer.slice(place.range.clone()),
            Self::Pinned(buffer) => buffer.slice(place.range.clone()),
            Self::Shared(views) => smallest_view(views, place).map(Into::into),
        }
    }

    pub(super) fn slice_mut(&mut self, place: &Place) -> Result<DeviceSliceMut<'_, u32>> {
        match self {
            Self::Device(buffer) => buffer.slice_mut(place.range.clone()),
            Self::Pinned(buffer) => buffer.slice_mut(place.range.clone()),
            Self::Shared(views) => smallest_view(views, place),
        }
    }
}

fn smallest_view<'a>(
    [head, tail, whole]: &'a [SharedBuffer<u32>; 3],
    place: &Place,
) -> Result<DeviceSliceMut<'a, u32>> {
    let (start, end, half) = (place.range.start, place.range.end, LEN / 2);
    match (end <= half, start >= half) {
        (true, _) => head.as_mut_slice().into_slice(start..end),
        (_, true) => tail.as_mut_slice().into_slice(start - half..end - half),
        _ => whole.as_mut_slice().into_slice(start..end),
    }
}

thread_local!(static TAKING: Cell<bool> = const { Cell::new(false) });

/// Runs a call that takes a buffer from an allocator and initialises it. Any wait in there is one
/// for the memory's previous users.
pub(super) fn taking<R>(call: impl FnOnce() -> R) -> R {
    TAKING.set(true);
    let result = call();
    TAKING.set(false);
    result
}

pub(super) fn is_taking() -> bool {
    TAKING.get()
}
