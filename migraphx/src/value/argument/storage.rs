//! The memory behind an argument.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::error::{Result, bail};
use crate::value::Element;

/// Bytes that are borrowed for `'a`, or kept alive by an owner that clones share.
#[derive(Clone)]
pub(crate) struct Storage<'a> {
    bytes: NonNull<[u8]>,
    owner: Option<Arc<dyn Send + Sync>>,
    /// Nothing but the owner's holders can reach the bytes.
    private: bool,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: this is a `&[u8]` or an `Arc<[u8]>`: the bytes change only through `get_mut`, which needs
// the only holder, and the owner is `Send` and `Sync`.
unsafe impl Send for Storage<'_> {}
// SAFETY: as above.
unsafe impl Sync for Storage<'_> {}

impl<'a> Storage<'a> {
    fn new(bytes: NonNull<[u8]>, owner: Option<Arc<dyn Send + Sync>>, private: bool) -> Self {
        Self {
            bytes,
            owner,
            private,
            borrow: PhantomData,
        }
    }

    pub(crate) fn borrowed<T: Element>(items: &'a [T]) -> Self {
        Self::new(as_bytes(NonNull::from(items)), None, false)
    }

    pub(crate) fn from_vec<T: Element>(mut items: Vec<T>) -> Self {
        // Moving the vector leaves its items in place.
        let bytes = as_bytes(NonNull::from(&mut items[..]));
        Self::new(bytes, Some(Arc::new(items)), true)
    }

    /// `length` bytes that `fill` writes, starting from zeros, aligned for any element.
    pub(crate) fn filled(length: usize, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        let mut words = zeroed_words(length)?;
        fill(&mut bytemuck::cast_slice_mut(&mut words)[..length]);
        let mut storage = Self::from_vec(words);
        storage.bytes = NonNull::slice_from_raw_parts(storage.bytes.cast(), length);
        Ok(storage)
    }

    /// # Safety
    ///
    /// The bytes are initialised, and stay valid and unchanged for as long as `owner` lives.
    pub(crate) unsafe fn kept_by(owner: Arc<dyn Send + Sync>, bytes: NonNull<[u8]>) -> Self {
        Self::new(bytes, Some(owner), false)
    }

    #[inline]
    pub(crate) fn get(&self) -> &[u8] {
        // SAFETY: the borrow or the owner keeps the bytes valid, and elements have no padding.
        unsafe { self.bytes.as_ref() }
    }

    /// The bytes, copied first if anything else can see them.
    pub(crate) fn make_mut(&mut self) -> Result<&mut [u8]> {
        if !self.private || self.owner.as_mut().and_then(Arc::get_mut).is_none() {
            *self = self.copy()?;
        }
        // SAFETY: the bytes are a vector's, and this is its only holder.
        Ok(unsafe { self.bytes.as_mut() })
    }

    pub(crate) fn into_owned(self) -> Result<Storage<'static>> {
        if self.owner.is_none() {
            return self.copy();
        }
        Ok(Storage::new(self.bytes, self.owner, self.private))
    }

    pub(crate) fn copy(&self) -> Result<Storage<'static>> {
        Storage::filled(self.bytes.len(), |copy| copy.copy_from_slice(self.get()))
    }
}

fn as_bytes<T>(items: NonNull<[T]>) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(items.cast(), items.len() * size_of::<T>())
}

/// Room for `bytes` bytes, or an error in place of the abort that a failed allocation gives.
pub(crate) fn zeroed_words(bytes: usize) -> Result<Vec<u64>> {
    match bytemuck::allocation::try_zeroed_vec(bytes.div_ceil(size_of::<u64>())) {
        Ok(words) => Ok(words),
        Err(()) => bail!(OutOfMemory, "cannot allocate {bytes} bytes for a tensor"),
    }
}
