//! The crate's own tests, on the real MIGraphX.

mod arguments;
mod builder;
mod compare;
mod custom;
mod decoders;
mod defects;
mod device;
mod eval;
mod files;
mod gpu;
mod isolation;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operators;
mod process;
mod recipes;
mod support;
mod watch;

fn main() -> std::process::ExitCode {
    migraphx::Isolation::start();
    let cases = [
        arguments::cases(),
        builder::cases(),
        compare::cases(),
        custom::cases(),
        decoders::cases(),
        defects::cases(),
        device::cases(),
        eval::cases(),
        files::cases(),
        gpu::cases(),
        isolation::cases(),
        #[cfg(feature = "ndarray")]
        ndarray::cases(),
        operators::cases(),
        process::cases(),
        recipes::cases(),
        watch::cases(),
    ];
    testkit::run_cases(cases.into_iter().flatten().collect())
}
