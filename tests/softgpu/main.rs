//! Tests of the software GPU, through the `-sys` crates alone.
//!
//! The cases that compare kernels with the CPU run on a card too. Those about the software GPU's
//! own checks are skipped there.

mod arithmetic;
mod delay;
mod device;
mod faults;
mod gpu;
mod libraries;
mod programs;
mod sharing;
mod virtual_memory;

fn main() -> std::process::ExitCode {
    let cases = [
        arithmetic::cases(),
        programs::cases(),
        libraries::cases(),
        faults::cases(),
        delay::cases(),
        device::cases(),
        sharing::cases(),
        virtual_memory::cases(),
    ];
    testkit::run_cases(cases.into_iter().flatten().collect())
}
