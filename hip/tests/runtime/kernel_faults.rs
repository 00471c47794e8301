//! After a kernel's fault every wait ends, and every closure has had one owner.

use std::ffi::{c_uint, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};

use hip::{
    Allocator, ErrorKind, LaunchConfig, MemoryPool, Module, PinnedBuffer, Result, Stream, sys,
};
use testkit::softgpu;

use crate::futures::{block_on, start};
use crate::support::{
    PATIENCE, alone, device, refused, replace_function, require_amd, require_software, stream,
};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["kernel_faults" =>
        every_waiter_and_drop_ends,
        a_callback_that_is_queued_and_refused_has_one_owner,
    ]
}

/// Faults once the host says so.
const SOURCE: &str = r#"
    extern "C" __global__ void fault(volatile unsigned* go) {
        while (!*go) {}
        *(volatile unsigned*)8 = 1;
    }"#;

fn every_waiter_and_drop_ends() {
    if !testkit::is_isolated() {
        require_software("to fault without harm");
        if hip::version().unwrap().major() < 7 {
            testkit::skip("needs HIP 7, since HIP 6 ends the process on a fault");
        }
    }
    testkit::isolated(&softgpu::delivered_faults(), || {
        fault_under_waiters().unwrap()
    });
}

fn fault_under_waiters() -> Result<()> {
    let gpu = device();
    let (stream, allocator, pool) = (
        stream(),
        Allocator::new(device()),
        MemoryPool::new(device())?,
    );
    let kernel = Module::compile(device(), SOURCE)?.kernel::<(hip::In<u32>,)>("fault")?;
    let (go, mut pinned) = (
        PinnedBuffer::zeros(device(), 1)?,
        PinnedBuffer::zeros(device(), 1)?,
    );
    let mut buffers = [
        stream.zeros::<u32>(1)?,
        allocator.zeros(&stream, 1)?,
        pool.zeros(&stream, 1)?,
    ];
    let mut exec = (stream.capture(|| stream.fill(&mut buffers[0], 1))?).instantiate()?;
    stream.synchronize()?;

    // SAFETY: this runs only on the software GPU, which catches the access.
    unsafe { kernel.launch(&stream, LaunchConfig::new(1, 1), (&go,)) }?;
    exec.launch(&stream)?;
    (buffers.iter_mut()).try_for_each(|buffer| stream.write(&[2], buffer))?;
    stream.copy(&buffers[0], &mut pinned)?;
    let (event, (ran, callback)) = (stream.record_event()?, mpsc::channel());
    stream.callback(move || ran.send(()).unwrap())?;
    let futures = [stream.completion()?, event.completion()?].map(start);
    let download = start(stream.start_download(&buffers[1])?);

    let is_fault = |result: Result<()>| drop(refused(result, ErrorKind::DeviceFault, "restart"));
    let waits: [&(dyn Fn() -> Result<()> + Sync); 4] = [
        &|| stream.synchronize(),
        &|| event.synchronize(),
        &|| pinned.read().map(drop),
        &|| gpu.synchronize(),
    ];
    std::thread::scope(|scope| {
        // Either way they must fail, but a wait that is under way is the harder case.
        waits
            .iter()
            .for_each(|wait| _ = scope.spawn(|| is_fault(wait())));
        std::thread::sleep(std::time::Duration::from_millis(300));
        // SAFETY: the element is alive, and Rust has no reference to it.
        unsafe { go.as_raw().write_volatile(1) };
        futures.into_iter().for_each(|finish| is_fault(finish()));
        is_fault(download().map(drop));
    });
    let dropped_unrun = Err(mpsc::RecvTimeoutError::Disconnected);
    assert_eq!(callback.recv_timeout(PATIENCE), dropped_unrun);

    waits.iter().for_each(|wait| is_fault(wait()));
    is_fault(block_on(&stream));
    is_fault(block_on(&event));
    let (ran, callback) = mpsc::channel();
    is_fault(stream.callback(move || ran.send(()).unwrap()));
    assert_eq!(callback.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    is_fault(Stream::new(gpu).map(drop));
    drop((
        exec, buffers, pinned, go, kernel, event, allocator, pool, stream,
    ));
    Ok(())
}

/// HIP 7 does this when a kernel faults during the call, which no test can time.
fn a_callback_that_is_queued_and_refused_has_one_owner() {
    type Add = unsafe extern "C" fn(
        sys::hipStream_t,
        sys::hipStreamCallback_t,
        *mut c_void,
        c_uint,
    ) -> sys::hipError_t;
    static CALLS_BACK_FIRST: Mutex<bool> = Mutex::new(false);
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }
    unsafe extern "C" fn add_and_fail(
        stream: sys::hipStream_t,
        callback: sys::hipStreamCallback_t,
        data: *mut c_void,
        flags: c_uint,
    ) -> sys::hipError_t {
        let hip = rocm_loader::open(rocm_loader::Component::Hip).unwrap();
        // SAFETY: this is HIP's own function, with its caller's arguments.
        unsafe {
            let add: Add = std::mem::transmute(hip.function(c"hipStreamAddCallback").unwrap());
            add(stream, callback, data, flags);
            if *CALLS_BACK_FIRST.lock().unwrap() {
                sys::hipStreamSynchronize(stream).unwrap();
            }
        }
        sys::hipError_t::hipErrorIllegalAddress
    }
    if !testkit::is_isolated() {
        require_amd("to stand between its calls");
    }
    alone(|| {
        // SAFETY: the signature is the function's, and HIP has not been called.
        unsafe { replace_function(c"hipStreamAddCallback", add_and_fail as Add as *mut _) };
        let stream = stream();
        for (round, calls_back_first) in [(1, true), (2, false)] {
            *CALLS_BACK_FIRST.lock().unwrap() = calls_back_first;
            let counted = Counted;
            refused(
                stream.callback(move || drop(counted)),
                ErrorKind::DeviceFault,
                "",
            );
            stream.synchronize()?;
            assert_eq!(DROPS.load(SeqCst), round);
        }
        Ok(())
    });
}
