//! roctx through the safe crate.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Mutex;
use std::{panic, thread};

use roctx::Span;

testkit::suite![
    ranges_nest,
    spans_overlap,
    a_profiler_gets_every_call,
    without_the_library_nothing_happens
];

/// NVTX keeps no record unless a profiler is attached, so there the calls can only be made.
fn require_amd() -> &'static roctx::sys::Library {
    assert!(roctx::is_available());
    drop((roctx::range("a"), roctx::span("b"), roctx::mark("c")));
    roctx::sys::library().unwrap_or_else(|_| testkit::skip("needs AMD's library"))
}

fn ranges_nest() {
    require_amd();
    let outer = roctx::range("outer");
    let unwound = panic::catch_unwind(|| {
        let inner = roctx::range("inner");
        panic::resume_unwind(Box::new(inner.depth()))
    });
    let inner = *unwound.unwrap_err().downcast::<Option<usize>>().unwrap();
    let elsewhere = thread::spawn(|| roctx::range("elsewhere").depth())
        .join()
        .unwrap();
    let next = roctx::range("next").depth();
    assert_eq!(
        [outer.depth(), inner, elsewhere, next],
        [0, 1, 0, 1].map(Some)
    );
}

fn spans_overlap() {
    require_amd();
    let (first, second) = (roctx::span("first"), roctx::span("second"));
    assert_ne!(first.as_raw().unwrap(), second.as_raw().unwrap());
    thread::spawn(move || drop(first)).join().unwrap();
    assert_eq!(roctx::range("after").depth(), Some(0));
}

/// Listens as roctracer does. The scenario is that of its test/app/MatrixTranspose_test.cpp.
fn a_profiler_gets_every_call() {
    type Report = unsafe extern "C" fn(u32, u32, *mut c_void) -> c_int;
    const MARK: u32 = 0;
    const PUSH: u32 = 1;
    const POP: u32 = 2;
    const START: u32 = 3;
    const STOP: u32 = 4;
    static HEARD: Mutex<Vec<(u32, String)>> = Mutex::new(Vec::new());

    unsafe extern "C" fn report(_domain: u32, operation: u32, data: *mut c_void) -> c_int {
        let name = matches!(operation, MARK | PUSH | START).then(|| {
            // SAFETY: the data of these calls begins with the name.
            unsafe { CStr::from_ptr(*data.cast::<*const c_char>()) }.to_string_lossy()
        });
        HEARD
            .lock()
            .unwrap()
            .push((operation, name.unwrap_or_default().into()));
        0
    }

    let register = require_amd()
        .function(c"roctxRegisterTracerCallback")
        .unwrap();
    testkit::isolated(&[], || {
        // SAFETY: this is the function's signature, and `report` is what it expects.
        unsafe {
            std::mem::transmute::<*mut c_void, unsafe extern "C" fn(Report)>(register.as_ptr())(
                report,
            )
        };
        roctx::mark("before %s%n é\0hidden");
        let range = roctx::range("hipLaunchKernel");
        let span = Span::from_raw(roctx::span("hipMemcpy").into_raw().unwrap());
        drop((range, span));
        let expected = [
            (MARK, "before %s%n é"),
            (PUSH, "hipLaunchKernel"),
            (START, "hipMemcpy"),
            (POP, ""),
            (STOP, ""),
        ];
        assert_eq!(
            *HEARD.lock().unwrap(),
            expected.map(|(call, name)| (call, name.to_owned()))
        );
    });
}

fn without_the_library_nothing_happens() {
    if cfg!(feature = "link") {
        testkit::skip("the library is linked");
    }
    testkit::isolated(&[("ROCM_PATH", "/no such folder")], || {
        roctx::mark("nothing");
        assert!(!roctx::is_available());
        assert_eq!(
            (roctx::range("a").depth(), roctx::span("b").as_raw()),
            (None, None)
        );
    });
}
