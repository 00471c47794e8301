//! Borrowed views of buffers.

use std::fmt;
use std::ops::RangeBounds;

use bytemuck::Pod;

use super::region::{Region, describe_region};
use crate::error::Result;
use crate::stream::Access;

/// A shared view of memory that a device can use: the `&[T]` of the GPU.
///
/// Functions take `impl Into<DeviceSlice>`, so a reference to any buffer or view will do.
pub struct DeviceSlice<'a, T>(pub(super) Region<'a, T>);

/// A mutable view of memory that a device can use: the `&mut [T]` of the GPU.
///
/// Functions take `impl Into<DeviceSliceMut>`, so `&mut` of any buffer or mutable view will do.
/// Views that do not overlap are ordered apart, so different streams can work on them at once.
pub struct DeviceSliceMut<'a, T>(pub(super) Region<'a, T>);

impl<'a, T: Pod> DeviceSlice<'a, T> {
    #[inline(always)]
    fn region(&self) -> Region<'a, T> {
        self.0
    }

    #[inline(always)]
    pub(crate) fn access(self, write: bool) -> Access<'a> {
        self.0.access(write)
    }

    describe_region!();

    /// A view of some of the elements.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfBounds`](crate::ErrorKind::OutOfBounds), where a slice of the host would
    /// panic.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The elements before `mid`, and the rest.
    pub fn split_at(&self, mid: usize) -> Result<(Self, Self)> {
        self.0
            .split_at(mid)
            .map(|(head, tail)| (Self(head), Self(tail)))
    }

    /// The same memory as elements of another type. Size and alignment must allow it.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`](crate::ErrorKind::InvalidValue) if they do not.
    pub fn cast<U: Pod>(&self) -> Result<DeviceSlice<'a, U>> {
        self.0.cast().map(DeviceSlice)
    }

    /// The same memory as bytes.
    pub fn as_bytes(&self) -> DeviceSlice<'a, u8> {
        DeviceSlice(self.0.into_bytes())
    }
}

impl<'a, T: Pod> DeviceSliceMut<'a, T> {
    #[inline(always)]
    fn region(&self) -> Region<'a, T> {
        self.0
    }

    describe_region!();

    /// A shared view of all the elements.
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice(self.0)
    }

    /// A shorter-lived copy of this view, for a call that would consume it.
    pub fn reborrow(&mut self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut(self.0)
    }

    /// A shared view of some of the elements.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceSlice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// A mutable view of some of the elements.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<DeviceSliceMut<'_, T>> {
        self.reborrow().into_slice(range)
    }

    /// As [`slice_mut`](Self::slice_mut), keeping the whole lifetime.
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The elements before `mid`, and the rest.
    pub fn split_at_mut(
        &mut self,
        mid: usize,
    ) -> Result<(DeviceSliceMut<'_, T>, DeviceSliceMut<'_, T>)> {
        self.reborrow().into_split_at(mid)
    }

    /// As [`split_at_mut`](Self::split_at_mut), keeping the whole lifetime.
    pub fn into_split_at(self, mid: usize) -> Result<(Self, Self)> {
        self.0
            .split_at(mid)
            .map(|(head, tail)| (Self(head), Self(tail)))
    }

    /// The same memory as elements of another type. Size and alignment must allow it.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`](crate::ErrorKind::InvalidValue) if they do not.
    pub fn cast<U: Pod>(self) -> Result<DeviceSliceMut<'a, U>> {
        self.0.cast().map(DeviceSliceMut)
    }

    /// The same elements twice, for a kernel that takes one buffer as both input and output.
    ///
    /// A copy or a library's operation refuses the pair, as it does overlapping views of a
    /// [`SharedBuffer`](crate::SharedBuffer).
    #[inline(always)]
    pub fn in_place(self) -> (DeviceSlice<'a, T>, Self) {
        (DeviceSlice(self.0.aliased()), Self(self.0.aliased()))
    }

    /// The same memory as bytes.
    pub fn into_bytes(self) -> DeviceSliceMut<'a, u8> {
        DeviceSliceMut(self.0.into_bytes())
    }
}

impl<T> Clone for DeviceSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceSlice<'_, T> {}

impl<'a, T> From<&DeviceSlice<'a, T>> for DeviceSlice<'a, T> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T> From<DeviceSliceMut<'a, T>> for DeviceSlice<'a, T> {
    fn from(view: DeviceSliceMut<'a, T>) -> Self {
        Self(view.0)
    }
}

impl<'a, T> From<&'a DeviceSliceMut<'_, T>> for DeviceSlice<'a, T> {
    fn from(view: &'a DeviceSliceMut<'_, T>) -> Self {
        Self(view.0)
    }
}

impl<'a, T> From<&'a mut DeviceSliceMut<'_, T>> for DeviceSliceMut<'a, T> {
    fn from(view: &'a mut DeviceSliceMut<'_, T>) -> Self {
        Self(view.0)
    }
}

impl<T> fmt::Debug for DeviceSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("DeviceSlice", f)
    }
}

impl<T> fmt::Debug for DeviceSliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("DeviceSliceMut", f)
    }
}

impl<'a> Access<'a> {
    /// The work reads `slice`.
    #[inline(always)]
    pub fn read<T: Pod>(slice: impl Into<DeviceSlice<'a, T>>) -> Self {
        slice.into().0.access(false)
    }

    /// The work writes `slice`, and may read it too.
    #[inline(always)]
    pub fn write<T: Pod>(slice: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        slice.into().0.access(true)
    }
}
