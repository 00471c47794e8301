//! The crate's own tests, on the real MIGraphX.

mod arguments;
mod builder;
mod compare;
mod custom;
mod defects;
mod device;
mod eval;
mod files;
mod gpu;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operators;
mod process;
mod support;

fn main() -> std::process::ExitCode {
    let cases = [
        arguments::cases(),
        builder::cases(),
        compare::cases(),
        custom::cases(),
        defects::cases(),
        device::cases(),
        eval::cases(),
        files::cases(),
        gpu::cases(),
        #[cfg(feature = "ndarray")]
        ndarray::cases(),
        operators::cases(),
        process::cases(),
    ];
    testkit::run_cases(cases.into_iter().flatten().collect())
}
