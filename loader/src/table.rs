//! The function tables of the `-sys` crates: one slot for each function, filled at its first call.

use std::{
    ffi::{CStr, c_void},
    ptr::{self, NonNull},
    sync::atomic::{AtomicPtr, Ordering},
};

use crate::error::Error;

type Resolver = fn(&CStr) -> Result<NonNull<c_void>, Error>;

/// The address of one function, once it is known.
#[derive(Debug)]
pub struct Slot {
    address: AtomicPtr<c_void>,
    name: &'static CStr,
    resolve: Resolver,
}

impl Slot {
    /// `name` ends in a NUL.
    pub const fn new(name: &'static str, resolve: Resolver) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("the name must end in its only NUL")
        };
        Self {
            address: AtomicPtr::new(ptr::null_mut()),
            name,
            resolve,
        }
    }

    /// The function's address.
    #[inline(always)]
    pub fn get(&self) -> Result<NonNull<c_void>, Error> {
        match NonNull::new(self.address.load(Ordering::Acquire)) {
            Some(address) => Ok(address),
            None => self.fill(),
        }
    }

    #[cold]
    fn fill(&self) -> Result<NonNull<c_void>, Error> {
        let address = (self.resolve)(self.name)?;
        self.address.store(address.as_ptr(), Ordering::Release);
        Ok(address)
    }
}

/// Turns the body of an `extern "C"` block into functions that return `Result<_, Error>`.
///
/// They call through a [`Slot`] filled by `$resolve`, or directly if the calling crate has the
/// feature `link`. A variadic function takes its fixed arguments only.
#[doc(hidden)]
#[macro_export]
macro_rules! functions {
    (resolve = $resolve:path; $(pub fn $name:ident $parameters:tt $(-> $output:ty)?;)*) => {
        $($crate::functions!(@parse $resolve, $name $parameters ($($output)?));)*
    };
    (@parse $resolve:path, $name:ident ($($argument:ident: $type:ty),* $(,)?) ($($output:ty)?)) => {
        $crate::functions!(@define $resolve, $name [$($argument: $type,)*] [] ($($output)?));
    };
    (@parse $resolve:path, $name:ident ($($argument:ident: $type:ty,)* ...) ($($output:ty)?)) => {
        $crate::functions!(@define $resolve, $name [$($argument: $type,)*] [...] ($($output)?));
    };
    (@define $resolve:path, $name:ident [$($argument:ident: $type:ty,)*] [$($dots:tt)?] ($($output:ty)?)) => {
        #[doc = concat!("Calls the C function `", stringify!($name), "`.")]
        ///
        /// # Errors
        ///
        /// If the library cannot be loaded, or this version of it lacks the function.
        ///
        /// # Safety
        ///
        /// The arguments must meet the requirements in AMD's documentation of the function.
        #[inline]
        #[allow(unused_parens, clippy::too_many_arguments, clippy::double_parens, clippy::unit_arg)]
        pub unsafe fn $name($($argument: $type),*) -> ::core::result::Result<($($output)?), $crate::Error> {
            #[cfg(feature = "link")]
            unsafe extern "C" {
                fn $name($($argument: $type,)* $($dots)?) $(-> $output)?;
            }
            #[cfg(not(feature = "link"))]
            let $name = {
                type Signature = unsafe extern "C" fn($($type,)* $($dots)?) $(-> $output)?;
                static SLOT: $crate::Slot = $crate::Slot::new(concat!(stringify!($name), "\0"), $resolve);
                // SAFETY: the address is the library's function of this name, and the signature
                // was generated from the library's header.
                unsafe { ::core::mem::transmute::<::core::ptr::NonNull<::core::ffi::c_void>, Signature>(SLOT.get()?) }
            };
            // SAFETY: the caller upholds the C function's requirements.
            Ok(unsafe { $name($($argument),*) })
        }
    };
}
