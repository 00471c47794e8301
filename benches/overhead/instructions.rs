//! Counts instructions with callgrind. Unlike times, the counts mean something on any machine.

use std::{env, fs, process::Command};

use crate::{
    harness::{Bench, Result},
    inference::OneAdd,
    launches::Lane,
    raw::HipRuntime,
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
    let profile = tempfile::NamedTempFile::new()?;
    let toggles = ["counted_section"]
        .into_iter()
        .chain(leaving_out)
        .map(|name| format!("--toggle-collect={name}"));
    let mut callgrind = Command::new("valgrind");
    callgrind
        .args(["--quiet", "--tool=callgrind"])
        .args(toggles);
    callgrind.arg(format!("--callgrind-out-file={}", profile.path().display()));
    let status = callgrind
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
    let profile = fs::read_to_string(profile)?;
    let total = profile
        .lines()
        .find_map(|line| line.strip_prefix("totals:"))
        .ok_or("callgrind wrote no total")?;
    Ok(total.trim().parse()?)
}

pub(crate) fn report(bench: &Bench) -> Result<()> {
    match env::var(JOB).as_deref() {
        Ok(job @ ("raw launch" | "our launch")) => {
            let rig = Rig::new()?;
            let mut lane = Lane::new(&rig)?;
            match job {
                "raw launch" => count_here(|| lane.launch_raw::<HipRuntime>()),
                _ => count_here(|| Ok(lane.launch()?)),
            }
        }
        #[cfg(feature = "rocblas")]
        Ok(job @ ("raw GEMM" | "our GEMM" | "our GEMM and views")) => {
            let stream = rocm::hip::Stream::new(rocm::hip::Device::new(0)?)?;
            let mut product = crate::products::Product::new(&stream, 8, |value| value)?;
            match job {
                "raw GEMM" => count_here(|| product.rocblas()),
                "our GEMM" => product.ours(|product| count_here(product)),
                _ => count_here(|| product.ours_with_views()),
            }
        }
        Ok("raw eval") => OneAdd::new().and_then(|mut add| count_here(|| add.raw())),
        Ok("our eval") => OneAdd::new().and_then(|mut add| count_here(|| add.ours())),
        _ => {
            println!("| job | raw | ours | |\n|---|---|---|---|");
            let job = "launch with three buffers, outside HIP";
            if bench.wants(job) {
                let hip = Some("hipModuleLaunchKernel");
                let (raw, ours) = (count("raw launch", hip)?, count("our launch", hip)?);
                println!("| {job} | {raw:.0} | {ours:.0} | {:+.0} |", ours - raw);
            }
            if cfg!(feature = "rocblas") && bench.wants("GEMM") {
                let raw = count("raw GEMM", Some("rocblas_gemm_ex"))?;
                for job in ["GEMM", "GEMM and views"] {
                    let ours = count(&format!("our {job}"), Some("rocblas_gemm_ex"))?;
                    println!(
                        "| {job}, outside rocBLAS | {raw:.0} | {ours:.0} | {:+.0} |",
                        ours - raw
                    );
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
