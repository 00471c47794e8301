//! Compares a warm start of an ONNX model with loading its compiled file, on `ref`.

use std::time::{Duration, Instant};

use migraphx::{
    BoxError, Cache, CacheOutcome, CompileOptions, CompiledProgram, OnnxOptions, Result, Target,
};

const TURNS: usize = 15;

fn main() -> Result<(), BoxError> {
    let model = std::env::args_os().nth(1);
    let model = model.ok_or("usage: warm_start MODEL.onnx")?;
    let folder = tempfile::tempdir()?;
    let (cache, file) = (Cache::new(folder.path()), folder.path().join("saved.mxr"));
    let (onnx, options) = (OnnxOptions::new(), CompileOptions::new());
    let start = || cache.compile_onnx(&model, &onnx, Target::Ref, &options);
    start()?.0.save(&file)?;

    // The two take turns, so that a busy machine slows both.
    let (mut starts, mut loads) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        let (_, outcome) = timed(&mut starts, start)?;
        assert!(matches!(outcome, CacheOutcome::Loaded), "{outcome:?}");
        timed(&mut loads, || CompiledProgram::load(&file))?;
    }
    for (clock, name) in ["elapsed", "CPU"].into_iter().enumerate() {
        let [start, load] = [&starts, &loads].map(|times| median(times, clock));
        let ratio = start.div_duration_f64(load);
        println!("{name} time: warm start {start:.0?}, load {load:.0?}, ratio {ratio:.2}");
    }
    Ok(())
}

/// Adds the elapsed time and the CPU time of `work` to `times`.
fn timed<T>(times: &mut Vec<[Duration; 2]>, work: impl FnOnce() -> T) -> T {
    let (begun, used) = (Instant::now(), cpu_time());
    let result = work();
    times.push([begun.elapsed(), cpu_time() - used]);
    result
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only fills in the record.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn median(times: &[[Duration; 2]], clock: usize) -> Duration {
    let mut times = Vec::from_iter(times.iter().map(|both| both[clock]));
    times.sort();
    times[times.len() / 2]
}
