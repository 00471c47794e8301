//! `catch/unit/graph`: stream capture.

use std::ptr::null_mut;

use hip_sys::*;
use rocm::hip::{self, Device, ErrorKind, Graph, PinnedBuffer, Stream};

use crate::{kernels::Kernels, support::*};

ports! {
    "graph/hipStreamBeginCapture.cc":
        Safe stream_begin_capture_positive_functional,
        Safe stream_begin_capture_positive_basic,
        Raw stream_begin_capture_negative_parameters,
        Safe stream_begin_capture_positive_inter_strm_event_sync_flags,
        Safe stream_begin_capture_positive_multiplestrms,
        Safe stream_begin_capture_positive_capturing_from_within_strms,
        Safe stream_begin_capture_positive_nested_stream_capture,
        Safe stream_begin_capture_positive_capture_empty_streams,
        Safe stream_begin_capture_positive_capturing_mult_graphs_from_1_strm,
        Safe stream_begin_capture_positive_multi_gpu,
        Safe stream_begin_capture_negative_detecting_invalid_capture,
        Safe stream_begin_capture_negative_checking_sync_during_capture,
        Safe stream_begin_capture_negative_ending_capwhen_cap_in_prog;
    "graph/hipStreamEndCapture.cc": Raw stream_end_capture_negative_parameters;
    "graph/hipStreamIsCapturing.cc":
        Safe stream_is_capturing_positive_basic,
        Raw stream_is_capturing_negative_parameters;
}

const LEN: usize = 4096;
const LAUNCHES: u16 = 10;

fn capturable_streams() -> [Stream; 2] {
    [Stream::per_thread, Stream::new].map(|stream| stream(device()).unwrap())
}

/// Makes `waiter` wait for the work so far of `other`, which forks or joins a capture.
fn follow(waiter: &Stream, other: &Stream) -> hip::Result<()> {
    waiter.wait(&other.record_event()?)
}

/// Captures squaring a pinned buffer, clearing the result on `side` first, and replays that.
fn capture_and_replay_squares(stream: &Stream, side: &Stream) -> Outcome {
    let kernels = Kernels::on(device());
    let (mut input, mut output) = (stream.zeros(LEN)?, stream.zeros(LEN)?);
    let mut source = PinnedBuffer::zeros(device(), LEN)?;
    let mut target = PinnedBuffer::zeros(device(), LEN)?;
    assert!(!stream.is_capturing());
    let graph = stream.capture(|| {
        follow(side, stream)?;
        stream.copy(&source, &mut input)?;
        side.fill(&mut output, 0.0)?;
        assert!(stream.is_capturing() && side.is_capturing());
        follow(stream, side)?;
        kernels.square(stream, &input, &mut output)?;
        stream.copy(&output, &mut target)
    })?;
    assert!(!stream.is_capturing() && !side.is_capturing());
    let mut instance = graph.instantiate()?;
    for value in (0..LAUNCHES).map(f32::from) {
        source.write()?.fill(value);
        instance.launch(stream)?;
        assert_all(&target.read()?, value * value);
    }
    Ok(())
}

fn stream_begin_capture_positive_functional() -> Outcome {
    for stream in capturable_streams() {
        capture_and_replay_squares(&stream, &stream)?;
        capture_and_replay_squares(&stream, &Stream::new(device())?)?;
    }
    Ok(())
}

fn stream_begin_capture_positive_basic() -> Outcome {
    for stream in capturable_streams() {
        assert_eq!(stream.begin_capture()?.finish()?.node_count()?, 0);
    }
    Ok(())
}

fn stream_begin_capture_negative_parameters() -> Outcome {
    let stream = Stream::new(device())?;
    let capture = stream.begin_capture()?;
    refused(ErrorKind::Capture, stream.begin_capture());
    drop(capture);
    let global = hipStreamCaptureMode::hipStreamCaptureModeGlobal;
    let unsupported = hipError_t::hipErrorStreamCaptureUnsupported;
    // SAFETY: the stream is alive, and HIP refuses both captures.
    unsafe {
        expect(unsupported, hipStreamBeginCapture(null_mut(), global));
        expect(
            INVALID_VALUE,
            hipStreamBeginCapture(stream.as_raw(), hipStreamCaptureMode(!0)),
        );
    }
    Ok(())
}

fn stream_begin_capture_positive_inter_strm_event_sync_flags() -> Outcome {
    let kernels = Kernels::on(device());
    let [first, second] = [Stream::new(device())?, non_blocking_stream(device())?];
    let one = first.capture(|| follow(&second, &first).and_then(|()| kernels.nothing(&first)))?;
    let two = second.capture(|| (0..2).try_for_each(|_| kernels.nothing(&second)))?;
    assert_eq!((one.node_count()?, two.node_count()?), (1, 2));
    let (mut one, mut two) = (one.instantiate()?, two.instantiate()?);
    for _ in 0..LAUNCHES {
        one.launch(&first)?;
        two.launch(&second)?;
    }
    Ok(device().synchronize()?)
}

fn stream_begin_capture_positive_multiplestrms() -> Outcome {
    let (kernels, streams) = (Kernels::on(device()), streams::<3>(device()));
    for (i, stream) in streams.iter().enumerate() {
        let graph = stream.capture(|| {
            streams[i + 1..]
                .iter()
                .try_for_each(|later| follow(later, stream))?;
            kernels.nothing(stream)
        })?;
        assert_eq!(graph.node_count()?, 1);
    }
    Ok(())
}

/// Seven increments over three streams. `fork` draws the second and third into the capture.
fn count_to_seven(fork: fn(&[Stream; 3]) -> hip::Result<()>) -> Outcome {
    let (kernels, streams) = (Kernels::on(device()), streams::<3>(device()));
    let origin = &streams[0];
    let mut counter = origin.zeros(1)?;
    let graph = origin.capture(|| {
        fork(&streams)?;
        for i in [0, 1, 2, 0, 1, 2, 2] {
            kernels.increment(&streams[i], &mut counter)?;
        }
        streams[1..]
            .iter()
            .try_for_each(|side| follow(origin, side))
    })?;
    graph.instantiate()?.launch(origin)?;
    assert_eq!(origin.download(&counter)?, [7]);
    Ok(())
}

fn stream_begin_capture_positive_capturing_from_within_strms() -> Outcome {
    count_to_seven(|[origin, second, third]| {
        let fork = origin.record_event()?;
        // Not yet in the capture, so these run at once and add no node.
        Kernels::on(device()).nothing(second)?;
        second.synchronize()?;
        second.wait(&fork).and(third.wait(&fork))
    })
}

fn stream_begin_capture_positive_nested_stream_capture() -> Outcome {
    count_to_seven(|[origin, second, third]| follow(second, origin).and(follow(third, second)))
}

fn stream_begin_capture_positive_capture_empty_streams() -> Outcome {
    let [origin, sides @ ..] = streams::<3>(device());
    let graph = origin.capture(|| {
        sides.iter().try_for_each(|side| follow(side, &origin))?;
        sides.iter().try_for_each(|side| follow(&origin, side))
    })?;
    assert_eq!(graph.node_count()?, 0);
    Ok(())
}

/// A graph that clears a counter, adds `steps` to it, and copies it to the returned buffer.
fn counting_graph(stream: &Stream, steps: i32) -> Outcome<(Graph, PinnedBuffer<i32>)> {
    let kernels = Kernels::on(stream.device());
    let (mut counter, mut host) = (
        stream.upload(&[-9])?,
        PinnedBuffer::zeros(stream.device(), 1)?,
    );
    let graph = stream.capture(|| {
        stream.fill(&mut counter, 0)?;
        (0..steps).try_for_each(|_| kernels.increment(stream, &mut counter))?;
        stream.copy(&counter, &mut host)
    })?;
    Ok((graph, host))
}

fn each_graph_counts_further(streams: &[Stream]) -> Outcome {
    let graphs = streams
        .iter()
        .zip(1..)
        .map(|(stream, steps)| counting_graph(stream, steps));
    let graphs = graphs.collect::<Outcome<Vec<_>>>()?;
    for (((graph, host), stream), steps) in graphs.iter().zip(streams).zip(1..) {
        graph.instantiate()?.launch(stream)?;
        assert_eq!(*host.read()?, [steps]);
    }
    Ok(())
}

fn stream_begin_capture_positive_capturing_mult_graphs_from_1_strm() -> Outcome {
    each_graph_counts_further(&vec![Stream::new(device())?; 3])
}

fn stream_begin_capture_positive_multi_gpu() -> Outcome {
    each_graph_counts_further(&two_devices().map(|device: Device| Stream::new(device).unwrap()))
}

fn stream_begin_capture_negative_detecting_invalid_capture() -> Outcome {
    let [origin, side] = streams(device());
    let capture = origin.begin_capture()?;
    follow(&side, &origin)?;
    Kernels::on(device()).nothing(&origin)?;
    refused(ErrorKind::Capture, side.begin_capture());
    assert_eq!(capture.finish()?.node_count()?, 1);
    Ok(())
}

fn stream_begin_capture_negative_checking_sync_during_capture() -> Outcome {
    let stream = Stream::new(device())?;
    let _capture = stream.begin_capture()?;
    refused(ErrorKind::Capture, stream.synchronize());
    refused(ErrorKind::Capture, stream.is_done());
    let event = stream.record_event()?;
    refused(ErrorKind::Capture, event.synchronize());
    refused(ErrorKind::Capture, event.is_done());
    refused(ErrorKind::Capture, device().synchronize());
    Ok(())
}

fn stream_begin_capture_negative_ending_capwhen_cap_in_prog() -> Outcome {
    let kernels = Kernels::on(device());
    let [origin, side] = streams(device());
    for joined_once in [false, true] {
        let unjoined = origin.capture(|| {
            kernels.nothing(&origin)?;
            follow(&side, &origin)?;
            if joined_once {
                kernels.nothing(&side)?;
                follow(&origin, &side)?;
            }
            kernels.nothing(&side)
        });
        refused(ErrorKind::Capture, unjoined);
    }
    Ok(())
}

fn stream_end_capture_negative_parameters() -> Outcome {
    let created = Stream::new(device())?;
    let not_capturing = hipError_t::hipErrorIllegalState;
    for stream in [null_mut(), hipStreamPerThread, created.as_raw()] {
        // SAFETY: the stream is alive, and the pointer is to a temporary.
        unsafe { expect(not_capturing, hipStreamEndCapture(stream, &mut null_mut())) };
    }
    Ok(())
}

fn stream_is_capturing_positive_basic() {
    assert!(!capturable_streams().iter().any(Stream::is_capturing));
}

fn stream_is_capturing_negative_parameters() -> Outcome {
    let created = Stream::new(device())?;
    for stream in [hipStreamPerThread, created.as_raw()] {
        // SAFETY: the stream is alive, and HIP checks for null.
        unsafe { expect(INVALID_VALUE, hipStreamIsCapturing(stream, null_mut())) };
    }
    Ok(())
}
