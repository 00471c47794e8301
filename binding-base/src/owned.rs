//! Ownership of C objects.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::null_mut;

/// A C object that is destroyed with this value. It is `Send`, but not `Sync`; see [`Shared`].
pub struct Owned<T> {
    raw: *mut T,
    destroy: unsafe fn(*mut T),
}

// SAFETY: whoever makes one vouches that the object has no tie to a thread.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// Takes over an object. [`adopt!`](crate::adopt) is shorter.
    ///
    /// # Safety
    /// `raw` is a live object that `destroy` releases, and nothing else does. It has no tie to the
    /// thread that made it.
    #[inline]
    pub unsafe fn from_raw(raw: *mut T, destroy: unsafe fn(*mut T)) -> Self {
        Self { raw, destroy }
    }

    /// Takes over the object that `create` stores. [`create!`](crate::create) is shorter.
    ///
    /// # Safety
    /// If `create` succeeds, it has stored an object that suits [`from_raw`](Self::from_raw).
    #[inline]
    pub unsafe fn create<E>(
        create: impl FnOnce(&mut *mut T) -> Result<(), E>,
        destroy: unsafe fn(*mut T),
    ) -> Result<Self, E> {
        let mut raw = null_mut();
        create(&mut raw)?;
        Ok(Self { raw, destroy })
    }

    /// The object, which stays owned.
    #[inline]
    pub fn as_raw(&self) -> *mut T {
        self.raw
    }

    /// The object, which the caller must now destroy.
    pub fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).raw
    }
}

impl<T> Drop for Owned<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the object is ours, and this is its last use.
        unsafe { (self.destroy)(self.raw) }
    }
}

impl<T> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// An [`Owned`] that is `Sync`. Each C call on it must itself rule out a race.
pub struct Shared<T>(pub Owned<T>);

// SAFETY: a shared reference only gives out the pointer, and every use of that is `unsafe`.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Deref for Shared<T> {
    type Target = Owned<T>;

    #[inline]
    fn deref(&self) -> &Owned<T> {
        &self.0
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `adopt!(raw, destroy)` is [`Owned::from_raw`] with a function of `crate::sys`.
#[macro_export]
macro_rules! adopt {
    ($raw:expr, $destroy:ident) => {
        $crate::Owned::from_raw($raw, |raw| _ = crate::sys::$destroy(raw))
    };
}

/// `create!(function(arguments), destroy)` is [`Owned::create`] with functions of `crate::sys`. The
/// new object is received by a first parameter, which `arguments` leaves out.
#[macro_export]
macro_rules! create {
    ($create:ident($($argument:expr),* $(,)?), $destroy:ident) => {
        $crate::Owned::create(
            |raw| $crate::call!($create(raw, $($argument),*)),
            |raw| _ = crate::sys::$destroy(raw),
        )
    };
}
