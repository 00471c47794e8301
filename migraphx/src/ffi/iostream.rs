//! Taps a C++ standard stream with no C++ code of our own.
//!
//! libstdc++ exports a stream buffer that writes to a C `FILE`, and glibc can make a `FILE` that
//! calls a function. Only exported, versioned symbols and the Itanium C++ ABI are relied on. With
//! any other C++ library there is no tap, and MIGraphX's text goes to the stream as usual.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

type Object = *mut c_void;
type Construct = unsafe extern "C" fn(buffer: Object, file: Object);
type SwapBuffer = unsafe extern "C" fn(ios: Object, buffer: Object) -> Object;
type Put = unsafe extern "C" fn(buffer: Object, text: *const c_char, length: isize) -> isize;
type Flush = unsafe extern "C" fn(buffer: Object) -> i32;

/// Takes the bytes and returns true, or returns false to let them through. It must not panic.
type Filter = fn(&[u8]) -> bool;

/// Room for a `stdio_sync_filebuf<char>`, which the ABI fixes at 80 bytes on 64-bit targets.
type BufferStorage = [u128; 16];

/// A stream buffer that shows a filter everything written to one stream. It is never freed, since
/// another thread may be writing through it at any time.
pub(super) struct Tap {
    ios: Object,
    buffer: Object,
    swap: SwapBuffer,
    route: &'static Route,
}

// SAFETY: the stream and the buffer are global and live for ever. The standard streams may be used
// from any thread, and the buffer does nothing but call stdio, which locks.
unsafe impl Send for Tap {}
// SAFETY: as above.
unsafe impl Sync for Tap {}

struct Route {
    filter: Filter,
    original: AtomicPtr<c_void>,
    put: Put,
    flush: Flush,
}

impl Route {
    fn pass_on(&self, bytes: &[u8]) {
        let original = self.original.load(Ordering::Acquire);
        if original.is_null() {
            return;
        }
        // SAFETY: this is the buffer that the stream would have given the same text to.
        unsafe {
            (self.put)(original, bytes.as_ptr().cast(), bytes.len() as isize);
            (self.flush)(original);
        }
    }
}

impl Tap {
    /// Prepares a tap for the `std::ostream` with this mangled name.
    pub(super) fn new(stream: &CStr, filter: Filter) -> Option<Self> {
        const CONSTRUCT: &CStr =
            c"_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEC1EP8_IO_FILE";
        const SWAP: &CStr =
            c"_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E";
        const PUT: &CStr = c"_ZNSt15basic_streambufIcSt11char_traitsIcEE5sputnEPKcl";
        const FLUSH: &CStr = c"_ZNSt15basic_streambufIcSt11char_traitsIcEE7pubsyncEv";
        let stream = glibc::symbol(stream)?;
        // SAFETY: the mangled names spell out these signatures, with `this` first.
        let (construct, swap, put, flush) = unsafe {
            (
                transmute::<Object, Construct>(glibc::symbol(CONSTRUCT)?),
                transmute::<Object, SwapBuffer>(glibc::symbol(SWAP)?),
                transmute::<Object, Put>(glibc::symbol(PUT)?),
                transmute::<Object, Flush>(glibc::symbol(FLUSH)?),
            )
        };
        let original = AtomicPtr::new(null_mut());
        let route = &*Box::leak(Box::new(Route {
            filter,
            original,
            put,
            flush,
        }));
        let file = glibc::open(route)?;
        let buffer = Box::into_raw(Box::new(BufferStorage::default())).cast();
        // SAFETY: the storage is large and aligned enough, and both it and the file live for ever.
        unsafe { construct(buffer, file) };
        // SAFETY: loading MIGraphX constructed the stream. `basic_ios` is the only virtual base of
        // an `ostream`, so the ABI puts its offset three words before the virtual table.
        let ios = unsafe { stream.byte_offset(*(*stream.cast::<*const isize>()).sub(3)) };
        Some(Self {
            ios,
            buffer,
            swap,
            route,
        })
    }

    pub(super) fn attach(&self) {
        // SAFETY: both objects live for ever. The call stores one pointer and clears the state
        // flags, and a concurrent writer can use the old buffer or the new.
        let original = unsafe { (self.swap)(self.ios, self.buffer) };
        if original != self.buffer {
            self.route.original.store(original, Ordering::Release);
        }
    }

    /// Undoes `attach`, unless the application has given the stream another buffer since.
    pub(super) fn detach(&self) {
        // SAFETY: as in `attach`. Each buffer is one that the stream had.
        unsafe {
            let current = (self.swap)(self.ios, self.route.original.load(Ordering::Acquire));
            if current != self.buffer {
                (self.swap)(self.ios, current);
            }
        }
    }

    pub(super) fn pass_on(&self, bytes: &[u8]) {
        self.route.pass_on(bytes);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{CStr, c_char};
    use std::ptr::{NonNull, null_mut};

    use super::{Object, Route};

    type Write = unsafe extern "C" fn(Object, *const c_char, usize) -> isize;

    /// The functions that read, write, seek and close.
    #[repr(C)]
    struct Functions(Object, Write, Object, Object);

    unsafe extern "C" {
        fn fopencookie(cookie: Object, mode: *const c_char, functions: Functions) -> Object;
    }

    /// Finds a symbol as MIGraphX's references to it do: globally first, since an executable may
    /// hold the live copy of a stream, and then among the library's dependencies.
    pub(super) fn symbol(name: &CStr) -> Option<Object> {
        let own = migraphx_sys::library().ok()?.symbol(name)?;
        // SAFETY: the name ends in NUL.
        let global = NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) });
        Some(global.unwrap_or(own).as_ptr())
    }

    /// A `FILE` that is unbuffered, so that `write` runs on the thread that wrote.
    pub(super) fn open(route: &'static Route) -> Option<Object> {
        let functions = Functions(null_mut(), write, null_mut(), null_mut());
        let cookie = std::ptr::from_ref(route).cast_mut().cast();
        // SAFETY: the cookie lives for ever, and glibc allows null for the other functions.
        let file = unsafe { fopencookie(cookie, c"w".as_ptr(), functions) };
        // SAFETY: the file is open and has not been used.
        (!file.is_null() && unsafe { libc::setvbuf(file.cast(), null_mut(), libc::_IONBF, 0) } == 0)
            .then_some(file)
    }

    unsafe extern "C" fn write(cookie: Object, text: *const c_char, length: usize) -> isize {
        // SAFETY: glibc passes the cookie that `open` gave it, and `length` readable bytes.
        let bytes = unsafe { std::slice::from_raw_parts(text.cast(), length) };
        // SAFETY: as above.
        let route = unsafe { &*cookie.cast::<Route>() };
        if !(route.filter)(bytes) {
            route.pass_on(bytes);
        }
        length as isize
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod glibc {
    use super::{CStr, Object, Route};

    pub(super) fn symbol(_: &CStr) -> Option<Object> {
        None
    }

    pub(super) fn open(route: &'static Route) -> Option<Object> {
        let _ = route.filter;
        None
    }
}
