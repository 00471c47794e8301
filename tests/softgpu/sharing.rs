//! Memory and events that two processes share, and the program's own memory on a device.

use std::ffi::c_void;
use std::ptr::null_mut;

use hip_sys::*;
use testkit::Trial;

use crate::gpu::{Buffer, Kernel, counters, new_stream, ok, output, require_softgpu, synchronize};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["sharing" =>
        small_buffer, large_buffer, export_loses_no_write, freed_buffer_is_refused, event, registered_memory,
    ]
}

const HANDLE: &str = "SHARED_HANDLE";
const INCREMENT: &str = "KERNEL kernel(int* p) { p[threadIdx.x]++; }";

/// Gives the handle that `export` makes to `import`, which runs in a second process.
fn in_another_process(
    export: impl FnOnce() -> [std::ffi::c_char; 64],
    import: impl FnOnce([std::ffi::c_char; 64]),
) {
    let text = match std::env::var(HANDLE) {
        Ok(text) => text,
        Err(_) => export().map(|byte| byte.to_string()).join(","),
    };
    let bytes: Vec<_> = text.split(',').map(|byte| byte.parse().unwrap()).collect();
    testkit::isolated(&[(HANDLE, &text)], || import(bytes.try_into().unwrap()));
}

fn handle_of<T>(buffer: &Buffer<T>) -> [std::ffi::c_char; 64] {
    // SAFETY: the buffer is live.
    output(|handle| unsafe { hipIpcGetMemHandle(handle, buffer.pointer) }).reserved
}

fn open(reserved: [std::ffi::c_char; 64]) -> Result<*mut c_void, hipError_t> {
    let (mut pointer, handle) = (null_mut(), hipIpcMemHandle_t { reserved });
    // SAFETY: the output is valid.
    match unsafe { hipIpcOpenMemHandle(&mut pointer, handle, hipIpcMemLazyEnablePeerAccess) } {
        Ok(hipError_t::hipSuccess) => Ok(pointer),
        status => Err(status.unwrap()),
    }
}

fn both_processes_write(length: usize) {
    let buffer = Buffer::new(&vec![5; length]);
    let increment_the_last = |start: *mut c_void| {
        let last = start as u64 + 4 * (length as u64 - 1);
        // SAFETY: the element is inside the buffer.
        unsafe { Kernel::compile(INCREMENT, c"-O3").run(1, 1, &[last]) };
    };
    let export = || {
        let handle = handle_of(&buffer);
        increment_the_last(buffer.pointer);
        handle
    };
    in_another_process(export, |handle| {
        let start = open(handle).unwrap();
        increment_the_last(start);
        // SAFETY: nothing uses the memory any more.
        ok(unsafe { hipIpcCloseMemHandle(start) });
    });
    assert_eq!(buffer.read(), [vec![5; length - 1], vec![7]].concat());
}

fn small_buffer() {
    both_processes_write(3);
}

fn large_buffer() {
    both_processes_write(1 << 20);
}

/// Exporting moves the memory, here from under a running kernel.
fn export_loses_no_write() {
    let source =
        "KERNEL kernel(int* p) { for (int i = 0; i < 2000; i++) atomicAdd(p + threadIdx.x, 1); }";
    let kernel = Kernel::compile(source, c"-O3");
    for _ in 0..5 {
        let counts = Buffer::<i32>::zeros(1 << 18);
        // SAFETY: there is an element for each thread.
        unsafe { kernel.launch(null_mut(), [4, 1, 1], [32, 1, 1], &[counts.address()]) };
        std::thread::sleep(std::time::Duration::from_millis(1));
        handle_of(&counts);
        assert_eq!(counts.read()[..32], [8000; 32]);
        counts.free();
    }
}

fn freed_buffer_is_refused() {
    require_softgpu();
    let export = || {
        let [freed, next] = [(); 2].map(|()| Buffer::<i32>::zeros(1));
        let handle = handle_of(&freed);
        freed.free();
        // This one's file may get the same descriptor.
        handle_of(&next);
        handle
    };
    in_another_process(export, |handle| assert!(open(handle).is_err()));
}

/// The other process records the event, and this one's stream waits for it.
fn event() {
    // SAFETY: the outputs are valid, and the events and streams stay live.
    unsafe {
        let flags = hipEventInterprocess | hipEventDisableTiming;
        let event = output(|event| hipEventCreateWithFlags(event, flags));
        let export = || output(|handle| hipIpcGetEventHandle(handle, event)).reserved;
        in_another_process(export, |reserved| {
            let handle = hipIpcEventHandle_t { reserved };
            let opened = output(|event| hipIpcOpenEventHandle(event, handle));
            ok(hipEventRecord(opened, new_stream()));
            ok(hipEventSynchronize(opened));
        });
        let stream = new_stream();
        ok(hipStreamWaitEvent(stream, event, 0));
        ok(hipStreamSynchronize(stream));
        ok(hipEventDestroy(event));
    }
}

fn registered_memory() {
    require_softgpu();
    testkit::isolated(&[], || {
        let (kernel, mut values) = (Kernel::compile(INCREMENT, c"-O3"), vec![1, 2, 3]);
        let start = values.as_mut_ptr().cast();
        synchronize();
        let before = counters().live_registrations;
        // SAFETY: the vector outlives its registration, and the kernel stays inside it.
        unsafe {
            ok(hipHostRegister(start, 12, hipHostRegisterMapped));
            let on_device = output(|pointer| hipHostGetDevicePointer(pointer, start, 0));
            kernel.run(1, 3, &[on_device as u64]);
            assert!(counters().live_registrations > before);
            ok(hipHostUnregister(start));
        }
        assert_eq!(
            (values, counters().live_registrations),
            (vec![2, 3, 4], before)
        );
    });
}
