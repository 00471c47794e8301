//! Ways to undefined behaviour that other bindings leave open, and that compile here. The others
//! are in `tests/ui`.

use std::mem::forget;
use std::sync::mpsc;

use hip::{
    CodeObject, CompileOptions, Device, ErrorKind, Event, LaunchConfig, ManagedBuffer, MemoryPool,
    Module, Out, PinnedBuffer, Result, sys,
};

use crate::support::{
    Gate, Mix, PATIENCE, alone, code, delayed, device, module, refused, replace_function,
    require_amd, second_device, stream,
};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["misuse" =>
        fresh_memory_is_zero,
        sizes_that_wrap_are_refused,
        host_memory_outlives_its_copies,
        children_keep_their_parents_alive,
        a_borrowed_handle_is_not_destroyed,
        a_kernel_from_a_raw_handle_keeps_its_module,
        a_graph_keeps_its_buffers_and_module,
        a_graph_cannot_write_under_a_host_view,
        every_truncation_of_an_image_is_refused,
        device_constructors_are_refused,
        a_global_has_one_buffer,
        a_kernel_cannot_reach_another_device_unasked,
        an_unknown_status_is_an_error,
        forgetting_anything_is_harmless,
        a_panic_in_a_callback_is_contained,
        a_callback_cannot_reenter_hip,
    ]
}

fn fresh_memory_is_zero() -> Result<()> {
    let (stream, other) = (stream(), stream());
    let pool = MemoryPool::new(device())?;
    // The second round may be given the memory that the first one dirtied.
    for _ in 0..2 {
        let (mut plain, mut pooled) = (stream.zeros::<u32>(99)?, pool.zeros::<u32>(&stream, 99)?);
        let (mut pinned, mut managed) = (
            PinnedBuffer::<u32>::zeros(device(), 99)?,
            ManagedBuffer::<u32>::zeros(device(), 99)?,
        );
        for mut view in [
            plain.as_mut_slice(),
            pooled.as_mut_slice(),
            pinned.as_mut_slice(),
            managed.as_mut_slice(),
        ] {
            assert_eq!(other.download(&view)?, [0; 99]);
            other.fill(&mut view, 7)?;
        }
    }
    let abandoned = stream.begin_capture()?;
    let captured = stream.zeros::<u32>(99)?;
    drop(abandoned);
    assert_eq!(other.download(&captured)?, [0; 99]);
    Ok(())
}

fn sizes_that_wrap_are_refused() -> Result<()> {
    let (stream, wraps_to_eight) = (stream(), (1 << 61) + 1);
    refused(
        stream.zeros::<u64>(wraps_to_eight),
        ErrorKind::OutOfMemory,
        "2305843009213693953 elements of u64",
    );
    refused(
        PinnedBuffer::<u64>::zeros(device(), wraps_to_eight),
        ErrorKind::OutOfMemory,
        "elements",
    );
    refused(
        ManagedBuffer::<u8>::zeros(device(), usize::MAX),
        ErrorKind::OutOfMemory,
        "elements",
    );
    refused(
        MemoryPool::new(device())?.zeros::<u64>(&stream, wraps_to_eight),
        ErrorKind::OutOfMemory,
        "elements",
    );
    refused(
        stream.zeros::<u8>(1)?.slice(..=usize::MAX),
        ErrorKind::OutOfBounds,
        "18446744073709551616",
    );
    Ok(())
}

fn host_memory_outlives_its_copies() {
    delayed(|| {
        let stream = stream();
        let (mut source, mut target) = (
            PinnedBuffer::from_slice(device(), &[1u32; 8])?,
            PinnedBuffer::zeros(device(), 8)?,
        );
        let mut buffer = stream.zeros(8)?;

        stream.copy(&source, &mut buffer)?;
        source.write()?.fill(2);
        stream.copy(&buffer, &mut target)?;
        assert_eq!(*target.read()?, [1; 8]);

        // A borrowed slice that happens to be pinned.
        stream.copy_from_host(&source.read()?, &mut buffer)?;
        source.write()?.fill(3);
        let mut borrowed = target.write()?;
        stream.copy_to_host(&buffer, &mut borrowed)?;
        assert_eq!(*borrowed, [2; 8]);

        stream.copy(&source, &mut buffer)?;
        drop(source);
        assert_eq!(stream.download(&buffer)?, [3; 8]);
        Ok(())
    });
}

fn children_keep_their_parents_alive() {
    delayed(|| {
        let (first, second) = (stream(), stream());
        let (mix, table) = (Mix::load(device())?, module().global::<u32>("table")?);
        let mut out = MemoryPool::new(device())?.zeros(&first, 4)?;
        mix.launch(&first, &table, &table, &mut out)?;
        let event = first.record_event()?;
        drop((first, mix, table));
        second.wait(&event)?;
        event.synchronize()?;
        assert_eq!(second.download(&out)?, [3, 6, 9, 12]);
        Ok(())
    });
}

fn a_borrowed_handle_is_not_destroyed() -> Result<()> {
    let owner = stream();
    let buffer = owner.upload(&[0u32; 2])?;
    // SAFETY: the owners outlive both, and are idle meanwhile.
    let (stream, mut view) = unsafe {
        (
            hip::Stream::borrow_raw(device(), owner.as_raw()),
            hip::DeviceBuffer::borrow_raw(device(), buffer.as_raw(), 2),
        )
    };
    stream.fill(&mut view, 4)?;
    drop((stream, view));
    assert_eq!(owner.download(&buffer)?, [4, 4]);
    Ok(())
}

fn a_kernel_from_a_raw_handle_keeps_its_module() -> Result<()> {
    let (stream, module) = (stream(), module());
    let raw = module.kernel::<(Out<u32>,)>("swap_table")?.as_raw();
    // SAFETY: the function is the module's, with this signature.
    let swap = unsafe { hip::Kernel::<(Out<u32>,)>::from_raw(&module, raw) }?;
    drop(module);
    let mut values = stream.zeros(4)?;
    // SAFETY: both arrays have an element for each of the 4 threads.
    unsafe { swap.launch(&stream, LaunchConfig::new(1, 4), (&mut values,)) }?;
    assert_eq!(stream.download(&values)?, [1, 2, 3, 4]);
    Ok(())
}

fn a_graph_keeps_its_buffers_and_module() {
    delayed(|| {
        let (stream, mix) = (stream(), Mix::load(device())?);
        let (x, mut scratch, mut out) =
            (stream.upload(&[1, 2])?, stream.zeros(2)?, stream.zeros(2)?);
        let graph = stream.capture(|| {
            mix.launch(&stream, &x, &x, &mut scratch)?;
            stream.copy(&scratch, &mut out)
        })?;
        let mut exec = graph.instantiate()?;
        drop((graph, x, scratch, mix));
        exec.launch(&stream)?;
        exec.launch(&stream)?;
        drop(exec);
        assert_eq!(stream.download(&out)?, [12, 24]);
        Ok(())
    });
}

fn a_graph_cannot_write_under_a_host_view() -> Result<()> {
    let stream = stream();
    let (mut source, mut target) = (
        PinnedBuffer::from_slice(device(), &[1u32])?,
        PinnedBuffer::zeros(device(), 1)?,
    );
    let mut between = stream.zeros(1)?;
    let graph = stream.capture(|| {
        stream
            .copy(&source, &mut between)
            .and_then(|()| stream.copy(&between, &mut target))
    })?;
    let mut exec = graph.instantiate()?;

    let view = target.read()?;
    refused(exec.launch(&stream), ErrorKind::InUse, "drop the guard");
    assert_eq!(*view, [0]);
    drop(view);
    let view = source.write()?;
    refused(exec.launch(&stream), ErrorKind::InUse, "drop the guard");
    drop(view);

    let _both_only_read = source.read()?;
    exec.launch(&stream)?;
    assert_eq!(*target.read()?, [1]);
    Ok(())
}

fn every_truncation_of_an_image_is_refused() {
    let image = code().as_bytes();
    for len in 0..image.len() {
        // SAFETY: apart from their end, the bytes are the compiler's.
        refused(
            unsafe { Module::from_bytes(device(), &image[..len]) },
            ErrorKind::InvalidImage,
            "code object",
        );
    }
}

fn device_constructors_are_refused() {
    require_amd("for device constructors");
    let source = "__device__ volatile int* nowhere; struct S { __device__ S() { *nowhere = 1; } }; __device__ S s;";
    refused(
        CodeObject::compile(
            source,
            &CompileOptions::new().option("-fgpu-allow-device-init"),
        ),
        ErrorKind::InvalidImage,
        "constructor",
    );
}

fn a_global_has_one_buffer() {
    delayed(|| {
        let (module, launcher, copier) = (module(), stream(), stream());
        let mut table = module.global::<u32>("table")?;
        refused(
            module.clone().global::<u8>("table"),
            ErrorKind::InUse,
            "`table`",
        );

        // The launch does not name the global, and is ordered against it all the same.
        let (swap, mut values) = (
            module.kernel::<(Out<u32>,)>("swap_table")?,
            launcher.upload(&[5, 6, 7, 8])?,
        );
        copier.fill(&mut table, 9)?;
        // SAFETY: both arrays have an element for each of the 4 threads.
        unsafe { swap.launch(&launcher, LaunchConfig::new(1, 4), (&mut values,)) }?;
        assert_eq!(copier.download(&table)?, [5, 6, 7, 8]);
        assert_eq!(copier.download(&values)?, [9; 4]);

        drop(table);
        assert_eq!(module.global::<u8>("table")?.len(), 16);
        Ok(())
    });
}

fn a_kernel_cannot_reach_another_device_unasked() {
    let other = second_device();
    alone(|| {
        let (here, there, mix) = (stream(), hip::Stream::new(other)?, Mix::load(device())?);
        let (remote, mut local) = (there.upload(&[1, 2])?, here.zeros(2)?);
        // An earlier copy, which may cross devices, must not open the way.
        here.copy(&remote, &mut local)?;
        refused(
            mix.launch(&here, &remote, &remote, &mut local),
            ErrorKind::DeviceMismatch,
            "enable_peer_access",
        );
        refused(
            there.fill(&mut local, 0),
            ErrorKind::DeviceMismatch,
            "device 0",
        );
        refused(
            mix.launch(&there, &remote, &remote, &mut there.zeros(2)?),
            ErrorKind::DeviceMismatch,
            "kernel",
        );
        refused(
            there.record(&Event::new(device())?),
            ErrorKind::DeviceMismatch,
            "event",
        );
        if device().can_access_peer(other)? {
            device().enable_peer_access(other)?;
            device().enable_peer_access(other)?;
            mix.launch(&here, &remote, &remote, &mut local)?;
            assert_eq!(there.download(&local)?, [6, 12]);
            // SAFETY: the download has waited for the kernel.
            unsafe { device().disable_peer_access(other) }?;
            refused(
                mix.launch(&here, &remote, &remote, &mut local),
                ErrorKind::DeviceMismatch,
                "enable_peer_access",
            );
        }
        Ok(())
    });
}

fn an_unknown_status_is_an_error() {
    extern "C" fn from_the_future() -> sys::hipError_t {
        sys::hipError_t(123_456)
    }
    if !testkit::is_isolated() {
        require_amd("to forward the other calls to");
    }
    testkit::isolated(&[], || {
        // SAFETY: the signature is the function's.
        unsafe { replace_function(c"hipDeviceSynchronize", from_the_future as *mut _) };
        let error = refused(
            device().synchronize(),
            ErrorKind::Other,
            "hipDeviceSynchronize failed with code 123456",
        );
        assert_eq!(error.code(), Some(123_456));
    });
}

fn forgetting_anything_is_harmless() {
    delayed(|| {
        let (stream, captured) = (stream(), stream());
        let (mut pinned, mut buffer) = (PinnedBuffer::<u32>::zeros(device(), 2)?, stream.zeros(2)?);
        forget(device().make_current()?);
        forget(pinned.write()?);
        stream.fill(&mut pinned, 1)?;
        forget(stream.completion()?);
        forget(stream.record_event()?.completion()?);
        assert_eq!(*pinned.read()?, [1, 1]);

        forget(captured.begin_capture()?);
        captured.fill(&mut buffer, 2)?;
        refused(captured.synchronize(), ErrorKind::Capture, "being captured");
        assert_eq!(stream.download(&buffer)?, [0, 0]);
        Ok(())
    });
}

fn a_panic_in_a_callback_is_contained() -> Result<()> {
    struct PanicsAgain;
    impl Drop for PanicsAgain {
        fn drop(&mut self) {
            panic!("the payload was dropped on HIP's thread");
        }
    }
    let stream = stream();
    stream.callback(|| std::panic::resume_unwind(Box::new("on purpose")))?;
    refused(
        stream.synchronize(),
        ErrorKind::CallbackPanicked,
        "on purpose",
    );
    stream.callback(|| std::panic::resume_unwind(Box::new(PanicsAgain)))?;
    refused(
        stream.synchronize(),
        ErrorKind::CallbackPanicked,
        "not a string",
    );
    stream.synchronize()
}

fn a_callback_cannot_reenter_hip() {
    struct Released(mpsc::Sender<Result<Device>>);
    impl Drop for Released {
        fn drop(&mut self) {
            self.0.send(Device::current()).unwrap();
        }
    }
    alone(|| {
        let (stream, inner, mix) = (stream(), stream(), Mix::load(device())?);
        let (x, mut out, (sender, released)) = (inner.zeros(2)?, inner.zeros(2)?, mpsc::channel());
        let event = inner.record_event()?;
        let graph =
            inner.capture(|| inner.enqueue(&[], |queue| queue.keep_alive(Released(sender))))?;
        // Unfinished work, which a drop on HIP's callback thread would wait for in vain.
        let gate = Gate::close(&inner)?;
        mix.launch(&inner, &x, &x, &mut out)?;
        stream.callback(move || {
            refused(
                mix.launch(&inner, &x, &x, &mut out),
                ErrorKind::InCallback,
                "callback",
            );
            refused(inner.synchronize(), ErrorKind::InCallback, "callback");
            refused(event.synchronize(), ErrorKind::InCallback, "callback");
            drop((x, out, mix, event, inner, graph));
        })?;
        drop(gate);
        stream.synchronize()?;
        // The graph went last, and on a thread that may use HIP.
        released.recv_timeout(PATIENCE).unwrap().map(drop)
    });
}
