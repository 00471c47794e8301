//! The `gpu` target with device memory.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread::Thread;

use migraphx::ErrorKind::{
    Capture, DeviceMismatch, InvalidInput, InvalidShape, TypeMismatch, WrongMemory,
};
use migraphx::hip::{Device, PinnedBuffer, Stream};
use migraphx::{
    Argument, DataType, DeviceArgument, DeviceOutput, OnnxOptions, Operation, Result, Shape,
};
use testkit::{Trial, softgpu};

use crate::eval::{aliasing, aliasing_results};
use crate::support::{Outcome, build, floats, member, on_device, refused, relu_model, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["device" =>
        a_run_can_be_awaited_and_copies_nothing,
        wrong_memory_is_refused,
        loading_leaves_a_capture_unharmed,
        aliased_results_get_memory_of_their_own,
        dynamic_and_tuple_results_reach_the_callers_buffers,
        runs_are_ordered_across_streams_and_outlive_everything,
    ]
}

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    let mut future = std::pin::pin!(future);
    loop {
        if let std::task::Poll::Ready(value) =
            future.as_mut().poll(&mut Context::from_waker(&waker))
        {
            return value;
        }
        std::thread::park();
    }
}

fn download(results: &[DeviceArgument], stream: &Stream) -> Result<Vec<Argument<'static>>> {
    results
        .iter()
        .map(|result| result.download(stream))
        .collect()
}

fn a_run_can_be_awaited_and_copies_nothing() {
    let check = || -> Outcome {
        let stream = Stream::new(Device::new(0)?)?;
        let mut program = on_device(relu_model("2", &OnnxOptions::new())?)?;
        let (x, mut y) = (stream.upload(&[-1_f32, 2.])?, stream.zeros::<f32>(2)?);
        stream.synchronize()?;
        let before = softgpu::counters();
        // The results and the program are held across the wait, as in a spawned task.
        block_on(async {
            let x = DeviceArgument::from_slice(&[1, 2], &x)?;
            let results =
                program.enqueue_into(&stream, [("x", &x)], [(0, DeviceOutput::new(&mut y))])?;
            stream.completion()?.await?;
            Ok::<_, migraphx::Error>(results.len())
        })?;
        if let (Some(before), Some(after)) = (before, softgpu::counters()) {
            assert_eq!(
                (
                    after.dispatches - before.dispatches,
                    after.copies - before.copies
                ),
                (1, 0)
            );
        }
        assert_eq!(stream.download(&y)?, [0., 2.]);
        Ok(())
    };
    testkit::isolated(&[], || check().unwrap());
}

/// In a process of its own, since a capture makes other threads' device-wide waits fail.
fn wrong_memory_is_refused() {
    let check = || -> Outcome {
        let device = Device::new(0)?;
        let (stream, mut program) = (
            Stream::new(device)?,
            on_device(relu_model("2", &OnnxOptions::new())?)?,
        );
        let (buffer, mut pinned) = (
            stream.upload(&[-1_f32, 2., 0.])?,
            PinnedBuffer::<f32>::zeros(device, 2)?,
        );
        let x = DeviceArgument::from_slice(&[1, 2], buffer.slice(..2)?)?;
        refused(
            DeviceArgument::from_slice(&[2, 2], &buffer),
            InvalidShape,
            "needs 4 elements",
        );
        refused(
            DeviceArgument::from_bytes(&floats(&[2]), buffer.as_bytes().slice(1..9)?),
            InvalidShape,
            "aligned",
        );
        refused(x.as_slice::<i32>(), TypeMismatch, "not of type i32");

        let mut run = |x: &DeviceArgument| program.enqueue(&stream, [("x", x)]);
        refused(
            run(&DeviceArgument::from_slice(&[1, 2], &pinned)?),
            WrongMemory,
            "input `x` is in pinned host memory",
        );
        refused(
            run(&DeviceArgument::from_slice(&[1, 3], &buffer)?),
            InvalidInput,
            "input `x` must be f32[1, 2]",
        );
        let gaps = Shape::with_strides(DataType::F32, &[1, 2], &[3, 2])?;
        refused(
            run(&DeviceArgument::with_shape(&gaps, &buffer)?),
            InvalidInput,
            "strides",
        );
        let capture = stream.begin_capture()?;
        refused(run(&x), Capture, "captured");
        drop(capture);
        if let Ok(far) = Device::new(1).and_then(Stream::new) {
            refused(
                run(&DeviceArgument::upload(&far, &Argument::zeros(x.shape())?)?),
                DeviceMismatch,
                "is on device 1",
            );
            refused(
                program.enqueue(&far, [("x", &x)]),
                DeviceMismatch,
                "the stream on device 1",
            );
        }
        refused(
            program.enqueue(&stream, []),
            InvalidInput,
            "input `x`, of shape f32[1, 2], is missing",
        );

        let (mut short, mut integers) = (stream.zeros::<f32>(1)?, stream.zeros::<i32>(2)?);
        let mut run = |index, output| {
            program
                .enqueue_into(&stream, [("x", &x)], [(index, output)])
                .map(drop)
        };
        refused(
            run(0, DeviceOutput::new(&mut pinned)),
            WrongMemory,
            "output 0 is in pinned host memory",
        );
        refused(
            run(0, DeviceOutput::new(&mut short)),
            InvalidInput,
            "needs 8 bytes",
        );
        let (first, second) = integers.split_at_mut(1)?;
        refused(
            run(0, DeviceOutput::new(first)),
            InvalidInput,
            "its buffer holds i32",
        );
        refused(
            run(1, DeviceOutput::new(second)),
            InvalidInput,
            "no output 1",
        );
        assert_eq!(
            stream.download(program.enqueue(&stream, [("x", &x)])?[0].as_slice::<f32>()?)?,
            [0., 2.]
        );
        Ok(())
    };
    testkit::isolated(&[], || check().unwrap());
}

fn loading_leaves_a_capture_unharmed() {
    crate::defects::alone(|| {
        let (stream, file) = (
            Stream::new(Device::new(0)?)?,
            tempfile::NamedTempFile::new()?,
        );
        on_device(crate::support::lookup()?)?.save(&file)?;
        let capture = stream.begin_capture()?;
        refused(
            migraphx::CompiledProgram::load(&file),
            Capture,
            "cannot overlap a capture",
        );
        capture.finish()?;
        migraphx::CompiledProgram::load(&file)?;
        Ok(())
    });
}

fn aliased_results_get_memory_of_their_own() -> Outcome {
    let (stream, mut program) = (Stream::new(Device::new(0)?)?, on_device(aliasing()?)?);
    let mut x = stream.upload(&[1_f32, 2.])?;
    let first = program.enqueue(&stream, [("x", &DeviceArgument::from_slice(&[2], &x)?)])?;
    stream.fill(&mut x, 9.)?;
    program.enqueue(&stream, [("x", &DeviceArgument::from_slice(&[2], &x)?)])?;
    drop((x, program));
    assert_eq!(download(&first, &stream)?, aliasing_results());
    Ok(())
}

fn dynamic_and_tuple_results_reach_the_callers_buffers() -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let mut program = on_device(relu_model(
        "2",
        &OnnxOptions::new().default_dimension(1..=2),
    )?)?;
    let mut y = stream.upload(&[9_f32; 4])?;
    let x = DeviceArgument::upload(&stream, &Argument::from_slice(&[1, 2], &[-1_f32, 2.])?)?;
    let results = program.enqueue_into(&stream, [("x", &x)], [(0, DeviceOutput::new(&mut y))])?;
    assert_eq!(*results[0].shape(), floats(&[1, 2]));
    drop(results);
    assert_eq!(stream.download(&y)?, [0., 2., 9., 9.]);

    let mut program = on_device(build(&[("x", floats(&[3]))], |main, x| {
        let best = main.add_instruction(Operation::new("topk").attribute("k", 2), x)?;
        Ok(vec![member(main, best, 1)?, member(main, best, 0)?])
    })?)?;
    let results = program.enqueue(
        &stream,
        [(
            "x",
            &DeviceArgument::upload(&stream, &vector(&[2_f32, 1., 3.]))?,
        )],
    )?;
    assert_eq!(
        download(&results, &stream)?,
        [vector(&[2_i64, 0]), vector(&[3_f32, 2.])]
    );
    Ok(())
}

/// The software GPU holds work back and then runs the newest first, so a missing wait shows.
fn runs_are_ordered_across_streams_and_outlive_everything() {
    let check = || -> Outcome {
        let streams = [(); 3].map(|()| Stream::new(Device::new(0).unwrap()).unwrap());
        let mut program = on_device(build(&[("x", floats(&[2]))], |main, x| {
            Ok(vec![main.add_instruction("add", &[x[0], x[0]])?])
        })?)?;
        let mut start = streams[0].zeros::<f32>(2)?;
        streams[0].fill(&mut start, 1.)?;
        let mut chain = program.enqueue(
            &streams[1],
            [("x", &DeviceArgument::from_slice(&[2], &start)?)],
        )?;
        // This must wait for the read, as each link must for the one before.
        streams[2].fill(&mut start, 100.)?;
        for stream in streams.iter().cycle().take(4) {
            let next = program.enqueue(stream, [("x", &chain[chain.len() - 1])])?;
            chain.extend(next);
        }
        let last = chain.pop().expect("five results");
        drop((program, chain, start));
        assert_eq!(last.download(&streams[2])?, vector(&[32_f32; 2]));
        Ok(())
    };
    testkit::isolated(&softgpu::delayed("7"), || check().unwrap());
}
