//! Checks that are enqueued now and collected later.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hip::Stream;
use miopen::{ErrorKind, NumericsMode as Mode, Result, check_numerics, enqueue_check_numerics};
use testkit::Trial;

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["deferred" =>
        reports_are_of_their_own_moment_in_any_order,
        the_mode_acts_on_collection_on_any_thread,
        a_report_can_be_awaited,
        neither_enqueuing_nor_collecting_waits_for_other_work,
        a_dropped_check_does_not_tie_streams_together,
    ]
}

/// Holds up a stream until it is opened. A check that stalls behind it fails instead of hanging.
struct Gate(mpsc::SyncSender<()>);

impl Gate {
    fn close(stream: &Stream) -> hip::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(0);
        stream.callback(move || _ = receiver.recv_timeout(Duration::from_secs(120)))?;
        Ok(Self(sender))
    }

    fn open(self) {
        self.0
            .send(())
            .expect("something waited for the stream that was held up");
    }
}

/// On the software GPU, work overtakes here whatever it was not ordered after.
fn reports_are_of_their_own_moment_in_any_order() {
    testkit::isolated(&testkit::softgpu::delayed("1"), || {
        check_between_writes().unwrap()
    });
}

fn check_between_writes() -> Result<()> {
    let (writer, checker) = (crate::stream(), crate::stream());
    let mut buffer = writer.zeros::<f32>(40_000)?;
    let mut pending = Vec::new();
    for step in 0..8 {
        writer.fill(&mut buffer, step as f32)?;
        pending.push(enqueue_check_numerics(
            &checker,
            &buffer,
            Mode::COMPUTE_STATS,
        )?);
    }
    drop((buffer, checker));
    for (step, report) in pending.into_iter().enumerate().rev() {
        let stats = report.wait()?.stats().unwrap();
        assert_eq!((stats.min(), stats.max()), (step as f64, step as f64));
    }
    Ok(())
}

fn the_mode_acts_on_collection_on_any_thread() -> Result<()> {
    let stream = crate::stream();
    let pending = enqueue_check_numerics(&stream, &stream.upload(&[0.0, f32::NAN])?, Mode::THROW)?;
    let error = thread::spawn(|| pending.wait())
        .join()
        .unwrap()
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Numerics);
    Ok(())
}

fn a_report_can_be_awaited() -> Result<()> {
    let stream = crate::stream();
    let pending =
        enqueue_check_numerics(&stream, &stream.upload(&[0.0, f32::NAN])?, Mode::empty())?;
    assert_eq!(
        futures_lite::future::block_on(pending.wait_async())?.first_bad_index(),
        Some(1)
    );
    Ok(())
}

// The cases below run alone: a held stream also holds up other tests' frees and callbacks.

fn neither_enqueuing_nor_collecting_waits_for_other_work() {
    let body = || -> Result<()> {
        let stream = crate::stream();
        let buffer = stream.upload(&[0.0, f32::NAN])?;
        check_numerics(&stream, &buffer, Mode::empty())?;

        let earlier = Gate::close(&stream)?;
        let pending = enqueue_check_numerics(&stream, &buffer, Mode::empty())?;
        assert!(!pending.is_done()?);
        let later = Gate::close(&stream)?;
        earlier.open();
        assert_eq!(pending.wait()?.nan_count(), 1);
        later.open();
        Ok(())
    };
    testkit::isolated(&[], || body().unwrap());
}

fn a_dropped_check_does_not_tie_streams_together() {
    let body = || -> Result<()> {
        let (held, free) = (crate::stream(), crate::stream());
        let (zeros, nans) = (held.zeros::<f32>(3)?, free.upload(&[f32::NAN; 2])?);
        // Two at once, so that nothing is allocated while the stream is held.
        let warm_up = enqueue_check_numerics(&held, &zeros, Mode::empty())?;
        check_numerics(&free, &nans, Mode::empty())?;
        warm_up.wait()?;

        let gate = Gate::close(&held)?;
        drop(enqueue_check_numerics(&held, &zeros, Mode::empty())?);
        assert_eq!(check_numerics(&free, &nans, Mode::empty())?.nan_count(), 2);
        gate.open();
        Ok(())
    };
    testkit::isolated(&[], || body().unwrap());
}
