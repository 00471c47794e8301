//! The arithmetic that shared and mutable views have in common.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::Handle;
use crate::order::{Resource, Touch};
use crate::stream::Access;

/// `len` elements inside a resource.
pub(super) struct Region<'a, T> {
    pub(super) resource: &'a Arc<Resource>,
    pub(super) ptr: Handle<T>,
    pub(super) len: usize,
    /// Whether reads are ordered as writes.
    pub(super) exclusive: bool,
    /// Whether there may be other views of these elements, whatever the borrows say.
    pub(super) aliased: bool,
    pub(super) element: PhantomData<&'a T>,
}

impl<T> Clone for Region<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Region<'_, T> {}

impl<'a, T> Region<'a, T> {
    #[inline(always)]
    pub(super) fn bytes(self) -> usize {
        self.len * size_of::<T>()
    }

    #[inline(always)]
    pub(super) fn access(self, write: bool) -> Access<'a> {
        let touch = Touch {
            resource: self.resource,
            start: self.ptr.0.addr(),
            bytes: self.bytes(),
            write: write || self.exclusive,
        };
        Access {
            touch,
            ptr: Handle(self.ptr.0.cast()),
            aliased: self.aliased,
        }
    }

    #[inline(always)]
    pub(super) fn aliased(self) -> Self {
        Self {
            aliased: true,
            ..self
        }
    }

    #[inline]
    pub(super) fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // Wider than `usize`, so that `..=usize::MAX` does not wrap.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            let message = format!(
                "the range {start}..{end} is not within the {} elements of the slice",
                self.len
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        Ok(Self {
            ptr: Handle(self.ptr.0.wrapping_add(start as usize)),
            len: (end - start) as usize,
            ..self
        })
    }

    pub(super) fn split_at(self, mid: usize) -> Result<(Self, Self)> {
        Ok((self.slice(..mid)?, self.slice(mid..)?))
    }

    pub(super) fn cast<U>(self) -> Result<Region<'a, U>> {
        let (bytes, ptr) = (self.bytes(), self.ptr.0.cast::<U>());
        if bytes.checked_rem(size_of::<U>()) != Some(0) || !ptr.is_aligned() {
            let message = format!(
                "{bytes} bytes at {ptr:p} are not whole, aligned elements of {} (size {}, alignment {})",
                type_name::<U>(),
                size_of::<U>(),
                align_of::<U>(),
            );
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        Ok(self.retype(bytes / size_of::<U>()))
    }

    pub(super) fn into_bytes(self) -> Region<'a, u8> {
        self.retype(self.bytes())
    }

    #[inline(always)]
    pub(super) fn retype<U>(self, len: usize) -> Region<'a, U> {
        Region {
            resource: self.resource,
            ptr: Handle(self.ptr.0.cast()),
            len,
            exclusive: self.exclusive,
            aliased: self.aliased,
            element: PhantomData,
        }
    }

    pub(super) fn describe(self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("element", &type_name::<T>())
            .field("len", &self.len)
            .field("kind", &self.resource.kind())
            .field("device", &self.resource.device().id())
            .field("ptr", &self.ptr.0)
            .finish()
    }
}

/// The methods that describe a buffer or a view, given its `region`.
macro_rules! describe_region {
    () => {
        /// The number of elements.
        #[inline]
        pub fn len(&self) -> usize {
            self.region().len
        }

        /// Whether there are no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The size in bytes.
        pub fn size_in_bytes(&self) -> usize {
            self.region().bytes()
        }

        /// The device that the memory was allocated for.
        #[inline]
        pub fn device(&self) -> $crate::device::Device {
            self.region().resource.device()
        }

        /// Where the memory lives.
        pub fn memory_kind(&self) -> $crate::order::MemoryKind {
            self.region().resource.kind()
        }

        /// The address of the first element, or null if the buffer is empty. Work that uses it is
        /// ordered only inside [`Stream::enqueue`](crate::Stream::enqueue).
        #[inline]
        pub fn as_raw(&self) -> *mut T {
            self.region().ptr.0
        }
    };
}
pub(super) use describe_region;
