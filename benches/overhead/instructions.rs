//! Counts instructions with callgrind. Unlike times, the counts mean something on any machine.

use std::{env, fs, hint::black_box, path::Path, process::Command, ptr::null_mut};

use rocm::hip::{Allocator, DeviceBuffer, Event, EventOptions, Stream};

use crate::{
    harness::{Bench, Result},
    inference::OneAdd,
    launches::Lane,
    layers,
    objects::BYTES,
    operands::{FORMS, Operands},
    raw::{HipRuntime, Raw},
    rig::Rig,
};

/// These name the job and its length in the process that runs under callgrind.
const JOB: &str = "ROCM_BENCH_COUNT";
const REPEATS: &str = "ROCM_BENCH_REPEATS";

/// callgrind counts from this function's entry to its return.
#[unsafe(no_mangle)]
#[inline(never)]
fn counted_section(job: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    job()
}

fn count_here(mut job: impl FnMut() -> Result<()>) -> Result<()> {
    let repeats: usize = env::var(REPEATS)?.parse()?;
    counted_section(&mut || (0..repeats).try_for_each(|_| job()))
}

/// Instructions for each repeat of `job`, without those inside the function `leaving_out`.
fn count(job: &str, leaving_out: Option<&str>) -> Result<f64> {
    // The difference of two runs leaves out what only the first call does.
    Ok((total(job, 300, leaving_out)? - total(job, 100, leaving_out)?) / 200.0)
}

fn total(job: &str, repeats: usize, leaving_out: Option<&str>) -> Result<f64> {
    Ok(totals(job, repeats, leaving_out.as_slice())?[0])
}

/// The instructions in each counted section of a process that runs `job`.
fn totals(job: &str, repeats: usize, leaving_out: &[&str]) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let (profile, section) = (folder.path().join("profile"), "counted_section");
    let toggles =
        ([&section].into_iter().chain(leaving_out)).map(|name| format!("--toggle-collect={name}"));
    let status = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind"])
        .args(toggles)
        .args(["zero-before", "dump-after"].map(|action| format!("--{action}={section}")))
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .envs(
            job.ends_with("one device")
                .then_some(("HIP_VISIBLE_DEVICES", "0")),
        )
        .arg(env::current_exe()?)
        .arg("--instructions")
        .env(JOB, job)
        .env(REPEATS, repeats.to_string())
        .status();
    if !status
        .map_err(|error| format!("cannot run valgrind: {error}"))?
        .success()
    {
        Err(format!("{job} failed under callgrind"))?;
    }
    let dumps = (1..).map(|number| profile.with_extension(number.to_string()));
    (dumps
        .take_while(|dump| dump.exists())
        .map(|dump| total_in(&dump)))
    .collect()
}

fn total_in(dump: &Path) -> Result<f64> {
    let profile = fs::read_to_string(dump)?;
    let total = profile
        .lines()
        .find_map(|line| line.strip_prefix("totals:"))
        .ok_or("callgrind wrote no total")?;
    Ok(total.trim().parse()?)
}

/// HIP's jobs, in the order in which [`count_hip`] runs them. They share one process, since HIP takes
/// minutes to start under callgrind.
fn hip_jobs() -> impl Iterator<Item = &'static str> {
    let others = [
        "replay a graph",
        "record an event and wait for it",
        "allocate and free",
        "take and drop from the allocator",
    ];
    (["launch with three buffers"]
        .into_iter()
        .chain(FORMS.map(|(job, _)| job)))
    .chain(others)
}

/// The calls that do the work. What is inside HIP's other calls counts as ours.
const HIP_CALLS: [&str; 6] = [
    "hipModuleLaunchKernel",
    "hipGraphLaunch",
    "hipEventRecord",
    "hipStreamWaitEvent",
    "hipMalloc",
    "hipFree",
];

/// Leaves out what only the first calls do.
fn count_warm(mut job: impl FnMut() -> Result<()>) -> Result<()> {
    (0..3).try_for_each(|_| job())?;
    count_here(job)
}

/// Each job twice: raw, and then ours.
fn count_hip() -> Result<()> {
    type R = HipRuntime;
    let rig = Rig::new()?;
    let (mut lane, mut operands) = (Lane::new(&rig)?, Operands::new(&rig)?);
    count_warm(|| lane.launch_raw::<R>())?;
    count_warm(|| Ok(lane.launch()?))?;
    for (_, launch) in FORMS {
        count_warm(|| operands.raw::<R>())?;
        count_warm(|| launch(&mut operands))?;
    }
    let (first, second) = (lane.stream.clone(), Stream::new(rig.device)?);
    let mut graph = first.capture(|| lane.launch())?.instantiate()?;
    let event = Event::with_options(rig.device, EventOptions::new().timing(false))?;
    let (raw_first, raw_second, allocator) =
        (first.as_raw(), second.as_raw(), Allocator::new(rig.device));
    // SAFETY: the handles are alive, and the new memory is never read.
    unsafe {
        count_warm(|| R::launch_graph(graph.as_raw(), raw_first))?;
        count_warm(|| Ok(graph.launch(&first)?))?;
        count_warm(|| {
            R::record(event.as_raw(), raw_first).and_then(|()| R::wait(raw_second, event.as_raw()))
        })?;
        count_warm(|| Ok(first.record(&event).and_then(|()| second.wait(&event))?))?;
        let mut memory = null_mut();
        let mut raw_allocation = || R::allocate(&mut memory, BYTES).and_then(|()| R::free(memory));
        count_warm(&mut raw_allocation)?;
        count_warm(|| {
            black_box(DeviceBuffer::<u8>::uninit(rig.device, BYTES)?);
            Ok(())
        })?;
        count_warm(&mut raw_allocation)?;
        count_warm(|| {
            black_box(allocator.uninit::<u8>(&first, BYTES)?);
            Ok(())
        })
    }
}

pub(crate) fn report(bench: &Bench) -> Result<()> {
    match env::var(JOB).as_deref() {
        Ok("HIP") => count_hip(),
        Ok(job) if job.starts_with("MIOpen") => layers::each(|job| count_warm(job)),
        Ok(job) if job.starts_with("GEMM") => {
            let stream = Stream::new(rocm::hip::Device::new(0)?)?;
            let mut product = crate::products::Product::new(&stream, 8, |value| value)?;
            count_warm(|| product.rocblas())?;
            product.ours(|product| count_warm(product))?;
            count_warm(|| product.ours_with_views())
        }
        Ok("raw eval") => OneAdd::new().and_then(|mut add| count_here(|| add.raw())),
        Ok("our eval") => OneAdd::new().and_then(|mut add| count_here(|| add.ours())),
        _ => {
            println!("| job | raw | ours | |\n|---|---|---|---|");
            if hip_jobs().any(|job| bench.wants(job)) {
                let totals = totals("HIP", 100, &HIP_CALLS)?;
                for (job, pair) in hip_jobs().zip(totals.chunks(2)) {
                    let (raw, ours) = (pair[0] / 100.0, pair[1] / 100.0);
                    println!(
                        "| {job}, outside HIP | {raw:.0} | {ours:.0} | {:+.0} |",
                        ours - raw
                    );
                }
            }
            if bench.wants("GEMM") {
                for job in ["GEMM with one device", "GEMM with every device"] {
                    let counts = totals(job, 200, &["rocblas_gemm_ex"])?;
                    for (index, views) in [(1, ""), (2, ", making its views")] {
                        let [raw, ours] = [counts[0], counts[index]].map(|total| total / 200.0);
                        println!(
                            "| {job}{views} | {raw:.0} | {ours:.0} | {:+.0} |",
                            ours - raw
                        );
                    }
                }
            }
            if layers::JOBS.iter().any(|job| bench.wants(job)) {
                // MIOpen compiles and stores its kernels here, and not under callgrind.
                layers::each(|job| job())?;
                let whole = totals("MIOpen with one device", 100, &[])?;
                for devices in ["one device", "every device"] {
                    // What MIOpen itself takes varies with the state of the heap.
                    let outside = totals(&format!("MIOpen with {devices}"), 100, &layers::CALLS)?;
                    for (index, job) in layers::JOBS.iter().enumerate() {
                        let raw = whole[2 * index] / 100.0;
                        let ours = raw + (outside[2 * index + 1] - outside[2 * index]) / 100.0;
                        let ratio = ours / raw;
                        println!(
                            "| {job} with {devices} | {raw:.0} | {ours:.0} | {ratio:.3} times |"
                        );
                    }
                }
            }
            let job = "MIGraphX eval of one add on ref";
            if bench.wants(job) {
                let (raw, ours) = (count("raw eval", None)?, count("our eval", None)?);
                println!("| {job} | {raw:.0} | {ours:.0} | {:.3} times |", ours / raw);
            }
            Ok(())
        }
    }
}
