//! What each mode does with a report, and what a check needs and costs.

use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;
use std::{fs, iter, thread};

use hip::{Device, DeviceBuffer, Stream};
use log::{Level, LevelFilter, Log, Metadata, Record};
use miopen::{
    ErrorKind, NumericsMode as Mode, NumericsOptions, NumericsReport, Result, Role, check_numerics,
    enqueue_check_numerics,
};
use testkit::{Rng, Trial, softgpu};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["modes" =>
        info_logs_every_report_and_warn_only_the_abnormal,
        throw_returns_the_report_in_the_error,
        abort_ends_the_process_and_says_why,
        statistics_come_only_when_asked_for,
        a_result_is_the_same_on_every_run_and_thread,
        a_capturing_stream_is_refused_and_stays_usable,
        each_device_checks_its_own_memory,
        later_checks_allocate_and_compile_nothing,
        miopen_is_not_loaded,
    ]
}

const GOOD: [f32; 3] = [1.0, 0.0, -4.0];
const BAD: [f32; 3] = [1.0, f32::NAN, -4.0];

fn check(values: &[f32], options: impl Into<NumericsOptions>) -> Result<NumericsReport> {
    let stream = crate::stream();
    check_numerics(&stream, &stream.upload(values)?, options)
}

struct Recorder(Mutex<Vec<(Level, String)>>);

impl Log for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "miopen::numerics"
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            self.0
                .lock()
                .unwrap()
                .push((record.level(), record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

fn info_logs_every_report_and_warn_only_the_abnormal() {
    static RECORDER: Recorder = Recorder(Mutex::new(Vec::new()));
    log::set_logger(&RECORDER).unwrap();
    log::set_max_level(LevelFilter::Info);
    let logged = |values, mode| {
        let _ = check(
            values,
            NumericsOptions::new()
                .mode(mode)
                .role(Role::Input)
                .name("logged"),
        );
        let lines = std::mem::take(&mut *RECORDER.0.lock().unwrap());
        Vec::from_iter(
            lines
                .into_iter()
                .filter(|(_, line)| line.starts_with("logged")),
        )
    };
    let good = "logged (input): 0 NaN, 0 infinite and 1 zero of 3; min -4.0000e0, max 1.0000e0, mean -1.0000e0, mean of abs 1.6667e0";
    let bad = "logged (input): 1 NaN, 0 infinite and 0 zero of 3; first bad element at index 1";

    assert_eq!(
        logged(&GOOD, Mode::INFO | Mode::COMPUTE_STATS),
        [(Level::Info, good.into())]
    );
    for mode in [
        Mode::INFO,
        Mode::WARN,
        Mode::INFO | Mode::WARN,
        Mode::WARN | Mode::THROW,
    ] {
        assert_eq!(logged(&BAD, mode), [(Level::Warn, bad.into())]);
    }
    assert_eq!(logged(&GOOD, Mode::WARN), []);
    assert_eq!(logged(&BAD, Mode::THROW), []);
}

fn throw_returns_the_report_in_the_error() -> Result<()> {
    let options = NumericsOptions::new().name(format!("layer {}", 3));
    let report = check(&BAD, options.clone().mode(Mode::COMPUTE_STATS))?;
    assert_eq!(
        (report.name(), report.role()),
        (Some("layer 3"), Role::Output)
    );

    let error = check(
        &BAD,
        options.mode(Mode::THROW | Mode::ABORT | Mode::COMPUTE_STATS),
    )
    .unwrap_err();
    assert_eq!(
        (error.kind(), error.numerics_report()),
        (ErrorKind::Numerics, Some(&report))
    );
    assert!(
        error.to_string().starts_with("layer 3 (output): 1 NaN"),
        "{error}"
    );
    Ok(())
}

fn abort_ends_the_process_and_says_why() {
    let output = testkit::isolated_output(&[], || {
        check(&GOOD, Mode::ABORT).unwrap();
        check(
            &BAD,
            NumericsOptions::new().mode(Mode::ABORT).name("the loss"),
        )
        .unwrap();
    });
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{stderr}");
    assert!(stderr.contains("the loss (output): 1 NaN"), "{stderr}");
}

fn statistics_come_only_when_asked_for() -> Result<()> {
    assert!(check(&GOOD, Mode::COMPUTE_STATS)?.stats().is_some());
    assert_eq!(
        check(&GOOD, Mode::all() - Mode::COMPUTE_STATS)?.stats(),
        None
    );
    let empty = check(&[], Mode::all())?;
    assert_eq!(
        (empty.element_count(), empty.is_abnormal(), empty.stats()),
        (0, false, None)
    );
    Ok(())
}

/// With magnitudes this far apart, any change in the order of the additions changes the mean.
fn a_result_is_the_same_on_every_run_and_thread() -> Result<()> {
    let (stream, mut rng) = (crate::stream(), Rng::new(4));
    let values =
        Vec::from_iter((0..100_000).map(|_| rng.signed_unit() * (40.0 * rng.signed_unit()).exp2()));
    let buffer = stream.upload(&values)?;
    let first = check_numerics(&stream, &buffer, Mode::COMPUTE_STATS)?;
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let stream = crate::stream();
                for _ in 0..4 {
                    assert_eq!(
                        check_numerics(&stream, &buffer, Mode::COMPUTE_STATS).unwrap(),
                        first
                    );
                    assert_eq!(
                        check(&BAD, Mode::empty()).unwrap().first_bad_index(),
                        Some(1)
                    );
                }
            });
        }
    });
    Ok(())
}

fn a_capturing_stream_is_refused_and_stays_usable() -> Result<()> {
    let stream = crate::stream();
    let mut buffer = stream.upload(&GOOD)?;
    let capture = stream.begin_capture()?;
    assert_eq!(
        check_numerics(&stream, &buffer, Mode::WARN)
            .unwrap_err()
            .kind(),
        ErrorKind::Capture
    );
    assert_eq!(
        enqueue_check_numerics(&stream, &buffer, Mode::WARN)
            .unwrap_err()
            .kind(),
        ErrorKind::Capture
    );
    stream.fill(&mut buffer, f32::INFINITY)?;
    capture.finish()?.instantiate()?.launch(&stream)?;
    assert_eq!(
        check_numerics(&stream, &buffer, Mode::empty())?.infinity_count(),
        3
    );
    Ok(())
}

fn each_device_checks_its_own_memory() -> Result<()> {
    if Device::count()? < 2 {
        testkit::skip("needs two devices");
    }
    let (current, second) = (Device::current()?, Stream::new(Device::new(1)?)?);
    let buffer = second.upload(&BAD)?;
    assert_eq!(
        check_numerics(&second, &buffer, Mode::empty())?.nan_count(),
        1
    );
    assert_eq!(Device::current()?, current);
    let error = check_numerics(&crate::stream(), &buffer, Mode::empty()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceMismatch);
    Ok(())
}

/// With the device full, not even an allocation that is freed again can go unseen.
fn later_checks_allocate_and_compile_nothing() {
    Device::count().unwrap();
    softgpu::require();
    testkit::isolated(&[(softgpu::MEMORY_MIB, "64")], || {
        let stream = crate::stream();
        let buffer = stream.zeros::<f32>(50_000).unwrap();
        let resources =
            || softgpu::counters().map(|now| (now.live_host_allocations, now.live_code_objects));
        let before = resources();
        check_numerics(&stream, buffer.slice(..1).unwrap(), Mode::empty()).unwrap();
        assert_ne!(resources(), before);

        let mut ballast = Vec::new();
        for bytes in (0..26).rev().map(|power| 1 << power) {
            // SAFETY: the buffers are never read.
            let allocate = || unsafe { DeviceBuffer::<u8>::uninit(stream.device(), bytes) };
            ballast.extend(iter::from_fn(|| allocate().ok()));
        }
        let when_full = resources();
        for len in [0, 42, 5_000, 50_000] {
            let slice = buffer.slice(..len).unwrap();
            check_numerics(&stream, slice, Mode::COMPUTE_STATS).unwrap();
            enqueue_check_numerics(&stream, slice, Mode::WARN)
                .unwrap()
                .wait()
                .unwrap();
        }
        assert_eq!(resources(), when_full);
    });
}

fn miopen_is_not_loaded() {
    if cfg!(feature = "link") {
        testkit::skip("the `link` feature loads MIOpen with the program");
    }
    testkit::isolated(&[], || {
        assert!(check(&BAD, Mode::empty()).unwrap().is_abnormal());
        let is_mapped = || {
            fs::read_to_string("/proc/self/maps")
                .unwrap()
                .contains("libMIOpen")
        };
        assert!(!is_mapped());
        assert_eq!(miopen::version().is_ok(), is_mapped());
    });
}
