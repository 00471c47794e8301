//! Capturing, launching and updating graphs.

use hip::{Copy2d, Device, ErrorKind, ManagedBuffer, MemoryPool, PinnedBuffer, Result, Stream};

use crate::support::{Mix, alone, delayed, device, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["graphs" =>
        launches_are_ordered_against_other_streams,
        branches_stay_parallel_unless_they_conflict,
        loose_branches_stay_within_their_launch,
        allocating_and_dropping_do_not_break_a_capture,
        other_threads_are_not_captured,
        an_update_switches_buffers,
        a_failed_update_changes_nothing,
        what_a_graph_cannot_hold_is_refused,
        an_empty_graph_launches,
        a_captured_fill_keeps_its_value,
        captured_work_runs_at_each_launch_and_only_then,
    ]
}

fn launches_are_ordered_against_other_streams() {
    delayed(|| {
        let (first, second, mix) = (stream(), stream(), Mix::load(device())?);
        let (mut x, mut out) = (first.zeros(1)?, first.zeros(1)?);
        // After a plain launch the next would take the fast path, which must notice the capture.
        mix.launch(&first, &x, &x, &mut out)?;
        let mut exec = first
            .capture(|| mix.launch(&first, &x, &x, &mut out))?
            .instantiate()?;
        for (value, filler, launcher) in [
            (1, &first, &second),
            (2, &second, &first),
            (3, &first, &second),
        ] {
            filler.fill(&mut x, value)?;
            exec.launch(launcher)?;
        }
        assert_eq!(first.download(&out)?, [54]);
        Ok(())
    });
}

fn branches_stay_parallel_unless_they_conflict() {
    delayed(|| {
        let (origin, fork, mix) = (stream(), stream(), Mix::load(device())?);
        for (conflict, edges, expected) in [(false, 4, 27), (true, 5, 63)] {
            let (one, mut x) = (origin.upload(&[1])?, origin.zeros(1)?);
            let (mut left, mut right, mut out) =
                (origin.zeros(1)?, origin.zeros(1)?, origin.zeros(1)?);
            let graph = origin.capture(|| {
                mix.launch(&origin, &one, &one, &mut x)?;
                fork.wait(&origin.record_event()?)?;
                mix.launch(&origin, &x, &x, &mut left)?;
                let input = if conflict { &left } else { &x };
                mix.launch(&fork, input, input, &mut right)?;
                origin.wait(&fork.record_event()?)?;
                mix.launch(&origin, &left, &right, &mut out)
            })?;
            assert_eq!((graph.node_count()?, graph.edge_count()?), (4, edges));
            graph.instantiate()?.launch(&origin)?;
            assert_eq!(fork.download(&out)?, [expected]);
        }
        Ok(())
    });
}

/// More branches than HIP has streams for, with no node before them or after.
fn loose_branches_stay_within_their_launch() {
    delayed(|| {
        let (origin, forks, mix) = (stream(), [(); 9].map(|()| stream()), Mix::load(device())?);
        let (mut x, mut out) = (origin.zeros(1)?, origin.zeros(forks.len())?);
        let graph = origin.capture(|| {
            let start = origin.record_event()?;
            for (at, fork) in forks.iter().enumerate() {
                fork.wait(&start)?;
                mix.launch(fork, &x, &x, out.slice_mut(at..=at)?)?;
                origin.wait(&fork.record_event()?)?;
            }
            Ok(())
        })?;
        let mut exec = graph.instantiate()?;
        assert_eq!((graph.node_count()?, graph.edge_count()?), (9, 0));
        for value in 1..10 {
            origin.fill(&mut out, 0)?;
            origin.fill(&mut x, value)?;
            exec.launch(&origin)?;
            origin.fill(&mut x, 0)?;
            assert_eq!(origin.download(&out)?, [3 * value; 9]);
        }
        Ok(())
    });
}

fn allocating_and_dropping_do_not_break_a_capture() -> Result<()> {
    let (stream, mix) = (stream(), Mix::load(device())?);
    let (x, unrelated, mut out) = (
        stream.upload(&[1])?,
        stream.zeros::<u32>(1)?,
        stream.zeros(1)?,
    );
    let graph = stream.capture(|| {
        drop(unrelated);
        let mut scratch = stream.zeros(1)?;
        mix.launch(&stream, &x, &x, &mut scratch)?;
        stream.copy(&scratch, &mut out)
    })?;
    let mut exec = graph.instantiate()?;
    exec.launch(&stream)?;
    exec.launch(&stream)?;
    assert_eq!(
        stream.download(&out)?,
        [3],
        "each launch zeroes the scratch buffer anew"
    );
    Ok(())
}

fn other_threads_are_not_captured() -> Result<()> {
    let stream = stream();
    let earlier = stream.record_event()?;
    let graph = stream.capture(|| {
        let work = || {
            earlier
                .synchronize()
                .and_then(|()| stream.download(&stream.upload(&[5u8])?))
        };
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(work).join().unwrap())?,
            [5]
        );
        Ok(())
    })?;
    assert_eq!(graph.node_count()?, 0);
    Ok(())
}

fn an_update_switches_buffers() {
    delayed(|| {
        let (stream, reader, mix) = (stream(), stream(), Mix::load(device())?);
        let (mut old, mut new) = (stream.zeros(1)?, stream.zeros(1)?);
        let capture = |value, out: &mut hip::DeviceBuffer<u32>| {
            let x = stream.upload(&[value])?;
            stream.capture(|| mix.launch(&stream, &x, &x, out))
        };
        let (mut exec, next) = (capture(1, &mut old)?.instantiate()?, capture(2, &mut new)?);
        exec.launch(&stream)?;
        exec.update(&next)?;
        drop(next);
        exec.launch(&stream)?;
        assert_eq!(
            (reader.download(&new)?, reader.download(&old)?),
            (vec![6], vec![3])
        );
        Ok(())
    });
}

fn a_failed_update_changes_nothing() -> Result<()> {
    let (stream, mix) = (stream(), Mix::load(device())?);
    let (x, mut old, mut new) = (stream.upload(&[1])?, stream.zeros(1)?, stream.zeros(1)?);
    let twice =
        stream.capture(|| (0..2).try_for_each(|_| mix.launch(&stream, &x, &x, &mut old)))?;
    // Its first node fits, so HIP takes that on before it finds that the second does not.
    let misfit = stream.capture(|| {
        mix.launch(&stream, &x, &x, &mut new)
            .and_then(|()| stream.fill(&mut new, 1))
    })?;
    let mut exec = twice.instantiate()?;
    refused(
        exec.update(&misfit),
        ErrorKind::GraphUpdate,
        "instantiate it instead",
    );
    drop(misfit);
    exec.launch(&stream)?;
    assert_eq!(
        (stream.download(&old)?, stream.download(&new)?),
        (vec![12], vec![0])
    );
    Ok(())
}

fn what_a_graph_cannot_hold_is_refused() -> Result<()> {
    let (stream, kind) = (stream(), ErrorKind::Capture);
    refused(Stream::null(device())?.begin_capture(), kind, "null stream");
    let (outside, mut buffer) = (stream.record_event()?, stream.zeros::<u8>(1)?);
    let mut exec = stream.capture(|| Ok(()))?.instantiate()?;

    let capture = stream.begin_capture()?;
    refused(stream.begin_capture(), kind, "already");
    refused(stream.callback(|| ()), kind, "callback");
    refused(stream.wait(&outside), kind, "outside");
    refused(exec.launch(&stream), kind, "launching a graph");
    let inside = stream.record_event()?;
    refused(inside.synchronize(), kind, "during a capture");
    refused(Stream::null(device())?.wait(&inside), kind, "null stream");
    stream.fill(&mut buffer, 1)?;
    assert_eq!(capture.finish()?.node_count()?, 1);

    refused(stream.wait(&inside), kind, "has ended");
    stream.record(&inside)?;
    inside.synchronize()?;
    let capture = stream.begin_capture()?;
    refused(
        stream.enqueue(&[], |_| capture.finish())?,
        kind,
        "inside `Stream::enqueue`",
    );
    stream.synchronize()
}

fn an_empty_graph_launches() -> Result<()> {
    let stream = stream();
    let graph = stream.capture(|| Ok(()))?;
    assert_eq!(graph.node_count()?, 0);
    graph.instantiate()?.launch(&stream)?;
    stream.synchronize()
}

fn captured_work_runs_at_each_launch_and_only_then() {
    delayed(|| {
        let (stream, pool) = (stream(), MemoryPool::new(device())?);
        let all = || -> Result<_> {
            Ok((
                stream.zeros(2)?,
                pool.zeros(&stream, 2)?,
                PinnedBuffer::zeros(device(), 2)?,
                ManagedBuffer::zeros(device(), 2)?,
                PinnedBuffer::zeros(Device::new(Device::count()? - 1)?, 2)?,
            ))
        };
        let (mut from, mut to) = (all()?, all()?);
        for mut source in [
            from.0.as_mut_slice(),
            from.1.as_mut_slice(),
            from.2.as_mut_slice(),
            from.3.as_mut_slice(),
            from.4.as_mut_slice(),
        ] {
            stream.copy_from_host(&[7u32, 7], &mut source)?;
            for mut target in [
                to.0.as_mut_slice(),
                to.1.as_mut_slice(),
                to.2.as_mut_slice(),
                to.3.as_mut_slice(),
                to.4.as_mut_slice(),
            ] {
                for operation in ["copy", "copy_2d", "fill"] {
                    let case = format!("{operation} from {source:?} to {target:?}");
                    stream.copy_from_host(&[0, 0], &mut target)?;
                    let graph = stream.capture(|| match operation {
                        "copy" => stream.copy(&source, &mut target),
                        "copy_2d" => stream.copy_2d(&source, &mut target, Copy2d::new(1, 2)),
                        _ => stream.fill(&mut target, 7),
                    });
                    let mut exec = graph?.instantiate()?;
                    for _ in 0..2 {
                        assert_eq!(stream.download(&target)?, [0, 0], "{case}");
                        exec.launch(&stream)?;
                        assert_eq!(stream.download(&target)?, [7, 7], "{case}");
                        stream.copy_from_host(&[0, 0], &mut target)?;
                    }
                }
            }
        }
        Ok(())
    });
}

fn a_captured_fill_keeps_its_value() {
    alone(|| {
        let (stream, null, mix) = (stream(), Stream::null(device())?, Mix::load(device())?);
        let (x, mut other) = (stream.zeros(8)?, stream.zeros(8)?);
        let mut pinned = PinnedBuffer::zeros(device(), 1)?;
        for len in [8, 700_000] {
            let mut filled = stream.zeros(len)?;
            let mut exec = stream
                .capture(|| stream.fill(&mut filled, 0x1234_5678u32))?
                .instantiate()?;
            // HIP 6 keeps a graph's fill values among the null stream's kernel arguments. A fill of
            // host memory frees that space, and launches then reuse it.
            null.fill(&mut pinned, 1u8)?;
            (0..20).try_for_each(|_| mix.launch(&null, &x, &x, &mut other))?;
            exec.launch(&stream)?;
            assert!(stream.download(&filled)? == vec![0x1234_5678; len]);
        }
        Ok(())
    });
}
