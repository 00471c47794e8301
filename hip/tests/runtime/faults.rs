//! Faults that users of ROCm have met.

use hip::{Attribute, Device, ErrorKind, Result, Stream, sys};

use crate::support::{Mix, alone, delayed, device, refused, require_amd, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["faults" =>
        a_device_can_be_used_again_after_everything_is_dropped,
        properties_agree_with_attributes,
        the_architecture_is_a_gfx_name,
        a_handled_error_stays_handled,
        buffers_keep_their_contents,
        objects_move_to_another_thread,
        a_synchronous_copy_in_a_capture_is_refused,
        an_unjoined_fork_is_an_error,
        an_early_return_or_a_panic_ends_the_capture,
        a_capture_that_hip_invalidates_leaves_the_stream_usable,
        hidden_devices_give_a_clear_error,
    ]
}

fn runs_a_kernel(stream: &Stream) -> Result<()> {
    let (x, mut out) = (stream.upload(&[1, 2])?, stream.zeros(2)?);
    Mix::load(stream.device())?.launch(stream, &x, &x, &mut out)?;
    assert_eq!(stream.download(&out)?, [3, 6]);
    Ok(())
}

fn captures_afresh(stream: &Stream) -> Result<()> {
    assert!(!stream.is_capturing());
    let mut buffer = stream.zeros(2)?;
    stream
        .capture(|| stream.fill(&mut buffer, 9u32))?
        .instantiate()?
        .launch(stream)?;
    assert_eq!(stream.download(&buffer)?, [9, 9]);
    Ok(())
}

fn a_device_can_be_used_again_after_everything_is_dropped() {
    alone(|| {
        runs_a_kernel(&stream())?;
        runs_a_kernel(&stream())?;
        // These two are still there when the process exits.
        runs_a_kernel(&Stream::null(device())?)?;
        runs_a_kernel(&Stream::per_thread(device())?)
    });
}

fn properties_agree_with_attributes() -> Result<()> {
    let properties = device().properties()?;
    let attribute = |attribute| device().attribute(attribute).unwrap() as u32;
    assert_eq!(properties.warp_size(), attribute(Attribute::WarpSize));
    assert_eq!(
        properties.max_threads_per_block(),
        attribute(Attribute::MaxThreadsPerBlock)
    );
    assert_eq!(
        properties.max_block_dim(),
        [
            Attribute::MaxBlockDimX,
            Attribute::MaxBlockDimY,
            Attribute::MaxBlockDimZ
        ]
        .map(attribute)
    );
    assert_eq!(
        properties.multiprocessor_count(),
        attribute(Attribute::MultiprocessorCount)
    );
    assert_eq!(properties.total_memory(), device().memory_info()?.total);
    Ok(())
}

fn the_architecture_is_a_gfx_name() {
    require_amd("for its architecture names");
    assert!(device().arch().unwrap().starts_with("gfx"));
}

fn a_handled_error_stays_handled() -> Result<()> {
    let stream = stream();
    let error = refused(
        stream.zeros::<u8>(1 << 52),
        ErrorKind::OutOfMemory,
        "4503599627370496 bytes",
    );
    assert_eq!(
        (error.function(), error.code()),
        (Some("hipMalloc"), Some(2))
    );
    let name = match sys::library() {
        Ok(_) => "hipErrorOutOfMemory",
        Err(_) => "CUDA_ERROR_OUT_OF_MEMORY",
    };
    assert!(error.to_string().contains(name), "{error}");
    // SAFETY: takes no pointer.
    let last = unsafe { sys::hipGetLastError() }?;
    assert_eq!(last, sys::hipError_t::hipSuccess);
    runs_a_kernel(&stream)
}

fn buffers_keep_their_contents() {
    delayed(|| {
        let (writer, reader) = (stream(), stream());
        for round in 0..300u32 {
            let pattern = Vec::from_iter((0..1 + round).map(|i| i ^ round << 16));
            let (pinned, mut buffer) = (
                hip::PinnedBuffer::from_slice(device(), &pattern)?,
                writer.zeros(pattern.len())?,
            );
            writer.copy(&pinned, &mut buffer)?;
            if round % 2 == 0 {
                reader.wait(&writer.record_event()?)?;
            }
            assert_eq!(reader.download(&buffer)?, pattern);
        }
        Ok(())
    });
}

fn objects_move_to_another_thread() -> Result<()> {
    let last = Device::new(Device::count()? - 1)?;
    let stream = Stream::new(last)?;
    let (source, mix) = (stream.upload(&[1u32, 2])?, Mix::load(last)?);
    let elsewhere = move || {
        let mut target = stream.zeros(2)?;
        stream.copy(&source, &mut target)?;
        mix.launch(&stream, &source, &source, &mut target)?;
        // The second launch takes the path that never selects the device.
        mix.launch(&stream, &source, &source, &mut target)?;
        assert_eq!(stream.download(&target)?, [21, 42]);
        assert_eq!((target.device(), stream.device_id()?), (last, last.id()));
        if sys::library().is_ok() {
            let mut found = sys::hipPointerAttribute_t::default();
            // SAFETY: the first pointer is to a local, and the second is only looked up.
            unsafe { sys::hipPointerGetAttributes(&mut found, target.as_raw().cast()) }?;
            assert_eq!(
                (found.type_, found.device),
                (sys::hipMemoryType::hipMemoryTypeDevice, last.as_raw())
            );
        }
        drop((source, target, mix, stream));
        assert_eq!(Device::current()?, device());
        Ok(())
    };
    std::thread::spawn(elsewhere).join().unwrap()
}

fn a_synchronous_copy_in_a_capture_is_refused() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.zeros::<u32>(2)?;
    refused(
        stream.capture(|| stream.copy_from_host(&[1, 2], &mut buffer)),
        ErrorKind::Capture,
        "ordinary slice",
    );
    refused(
        stream.capture(|| stream.download(&buffer).map(drop)),
        ErrorKind::Capture,
        "ordinary slice",
    );
    refused(
        stream.capture(|| stream.synchronize()),
        ErrorKind::Capture,
        "synchronising",
    );
    captures_afresh(&stream)
}

fn an_unjoined_fork_is_an_error() -> Result<()> {
    let (origin, fork) = (stream(), stream());
    let (mut a, mut b) = (origin.zeros::<u32>(2)?, origin.zeros::<u32>(2)?);
    let unjoined = origin.capture(|| {
        fork.wait(&origin.record_event()?)?;
        origin.fill(&mut a, 1)?;
        fork.fill(&mut b, 2)
    });
    refused(unjoined, ErrorKind::Capture, "never waited for");
    assert_eq!(fork.download(&b)?, [0, 0]);
    captures_afresh(&origin)?;
    captures_afresh(&fork)
}

fn an_early_return_or_a_panic_ends_the_capture() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.zeros::<u32>(2)?;
    let early = stream.capture(|| {
        stream
            .fill(&mut buffer, 1)
            .and_then(|()| buffer.slice(..3).map(drop))
    });
    refused(early, ErrorKind::OutOfBounds, "0..3");
    captures_afresh(&stream)?;
    let unwind = || stream.capture(|| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(unwind).is_err());
    assert_eq!(stream.download(&buffer)?, [0, 0]);
    captures_afresh(&stream)
}

fn a_capture_that_hip_invalidates_leaves_the_stream_usable() {
    alone(|| {
        let stream = stream();
        let capture = stream.begin_capture()?;
        refused(
            device().synchronize(),
            ErrorKind::Capture,
            "hipDeviceSynchronize",
        );
        refused(capture.finish(), ErrorKind::Capture, "hipStreamEndCapture");
        device().synchronize()?;
        captures_afresh(&stream)
    });
}

fn hidden_devices_give_a_clear_error() {
    require_amd("for HIP_VISIBLE_DEVICES");
    testkit::isolated(&[("HIP_VISIBLE_DEVICES", "-1")], || {
        assert_eq!(Device::count(), Ok(0));
        refused(Device::new(0), ErrorKind::NoDevice, "HIP_VISIBLE_DEVICES");
    });
}
