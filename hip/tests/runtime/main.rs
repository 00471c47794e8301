//! The `hip` crate on the real HIP library.

mod arg_lists;
mod bundles;
mod calls;
mod faults;
mod futures;
mod graphs;
mod heap;
mod kernels;
mod leaks;
mod memory;
mod misuse;
mod random;
mod streams;
mod support;

fn main() -> std::process::ExitCode {
    let subjects = [
        arg_lists::cases(),
        bundles::cases(),
        calls::cases(),
        faults::cases(),
        futures::cases(),
        graphs::cases(),
        kernels::cases(),
        leaks::cases(),
        memory::cases(),
        misuse::cases(),
        random::cases(),
        streams::cases(),
    ];
    testkit::run_cases(subjects.into_iter().flatten().collect())
}
