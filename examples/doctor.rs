//! Reports the ROCm installation and the devices, or what is missing and the remedy.
//!
//! The exit status is 0 if HIP sees a device, and 1 if not.

use std::process::ExitCode;

fn main() -> ExitCode {
    let diagnosis = rocm::diagnose();
    println!("{diagnosis}");
    if diagnosis.is_usable() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
