//! Calls into the CUDA driver and NVRTC.
//!
//! The declarations are cudarc's, but the calls are made here: its wrappers panic on a missing
//! library or symbol, and return a Rust `enum` that a newer driver's status may not fit.

use std::{
    ffi::{CStr, c_void},
    path::PathBuf,
    ptr::NonNull,
    sync::OnceLock,
};

use libloading::Library;
use rocm_loader::{Error, ErrorKind};

/// A `CUresult`, or another library's status, that is not success.
pub(crate) type Code = u32;
pub(crate) type Outcome<T = ()> = Result<T, Code>;

pub(crate) const INVALID_VALUE: Code = 1;
pub(crate) const INVALID_DEVICE: Code = 101;
pub(crate) const NOT_SUPPORTED: Code = 801;

/// Calls a function of the driver, of NVRTC after `rtc`, or of a module of `libraries` after its
/// name, and gives an [`Outcome`].
macro_rules! cu {
    (rtc $name:ident($($argument:expr),* $(,)?)) => {
        cu!(@call nvrtc ($crate::libraries::NVRTC.open()) $name $($argument),*)
    };
    ($library:ident::$name:ident($($argument:expr),* $(,)?)) => {
        cu!(@call $library ($crate::libraries::$library::LIBRARY.open()) $name $($argument),*)
    };
    ($name:ident($($argument:expr),* $(,)?)) => { cu!(@call driver ($crate::cuda::driver()) $name $($argument),*) };
    (@call $library:ident ($open:expr) $name:ident $($argument:expr),*) => {{
        static SLOT: rocm_loader::Slot = rocm_loader::Slot::new(concat!(stringify!($name), "\0"), |name| {
            $crate::cuda::symbol($open?, name)
        });
        let declared: unsafe fn($(cu!(@inferred $argument)),*) -> _ = cudarc::$library::sys::$name;
        match SLOT.get() {
            Ok(address) => match $crate::cuda::Declared::at(declared, address)($($argument),*) {
                0 => Ok(()),
                code => Err(code),
            },
            Err(_) => Err($crate::cuda::NOT_SUPPORTED),
        }
    }};
    (@inferred $argument:expr) => { _ };
}

/// The type of one of cudarc's wrappers, from which that of the C function follows.
pub(crate) trait Declared {
    type Foreign;

    /// # Safety
    ///
    /// `address` is the C function that `self` wraps.
    unsafe fn at(self, address: NonNull<c_void>) -> Self::Foreign;
}

macro_rules! declare_arities {
    (@one $($argument:ident)*) => {
        impl<Status, $($argument),*> Declared for unsafe fn($($argument),*) -> Status {
            type Foreign = unsafe extern "C" fn($($argument),*) -> Code;

            #[inline(always)]
            unsafe fn at(self, address: NonNull<c_void>) -> Self::Foreign {
                // SAFETY: the caller vouches for the address, and both statuses are C enums.
                unsafe { std::mem::transmute::<NonNull<c_void>, Self::Foreign>(address) }
            }
        }
    };
    () => { declare_arities!(@one); };
    ($first:ident $($rest:ident)*) => {
        declare_arities!(@one $first $($rest)*);
        declare_arities!($($rest)*);
    };
}
declare_arities!(A B C D E F G H I J K L M N O P Q R S T U V W);

pub(crate) fn driver() -> Result<&'static Library, Error> {
    static DRIVER: OnceLock<Result<Library, Error>> = OnceLock::new();
    let name = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    let open = || {
        open_first(
            &[name.into()],
            "NVIDIA's driver",
            "Install the driver for an NVIDIA GPU",
        )
    };
    DRIVER.get_or_init(open).as_ref().map_err(Clone::clone)
}

/// The CUDA toolkits that the environment names.
pub(crate) fn toolkits() -> impl Iterator<Item = PathBuf> {
    ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(|name| std::path::absolute(std::env::var_os(name)?).ok())
}

pub(crate) fn open_first(files: &[PathBuf], what: &str, remedy: &str) -> Result<Library, Error> {
    // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
    files
        .iter()
        .find_map(|file| unsafe { Library::new(file) }.ok())
        .ok_or_else(|| {
            let files: Vec<_> = files
                .iter()
                .map(|file| file.display().to_string())
                .collect();
            Error::new(
                ErrorKind::NotFound,
                format!(
                    "{what} was not found: no {} could be loaded. {remedy}.",
                    files.join(" or ")
                ),
            )
        })
}

pub(crate) fn symbol(library: &'static Library, name: &CStr) -> Result<NonNull<c_void>, Error> {
    // SAFETY: the symbol is taken as an untyped address, which any symbol is.
    let address = unsafe { library.get::<*mut c_void>(name) }
        .ok()
        .and_then(|symbol| NonNull::new(*symbol));
    address.ok_or_else(|| Error::new(ErrorKind::MissingFunction, name.to_string_lossy()))
}

/// Stores a result where C asked for it.
///
/// # Safety
///
/// `place` is null or valid for a write.
pub(crate) unsafe fn store<T>(place: *mut T, value: T) -> Outcome {
    let place = NonNull::new(place).ok_or(INVALID_VALUE)?;
    // SAFETY: the caller vouches for the place.
    unsafe { place.write(value) };
    Ok(())
}
