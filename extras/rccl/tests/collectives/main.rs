//! RCCL through the safe crate: on one rank, on threads, and in two processes.

mod failures;
mod groups;
mod guards;
mod model;
mod ordering;
mod ported;
mod splits;
mod worlds;

use worlds::Scenario;

/// What every rank of any world can run.
fn scenarios() -> Vec<Scenario> {
    [
        ported::scenarios(),
        model::scenarios(),
        ordering::scenarios(),
        splits::scenarios(),
    ]
    .concat()
}

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started.
    unsafe { worlds::set_environment() };
    worlds::serve_if_peer(&scenarios());
    let cases = [
        worlds::cases(&scenarios()),
        groups::cases(),
        guards::cases(),
        splits::cases(),
        ordering::cases(),
        failures::cases(),
    ];
    testkit::run_cases(cases.into_iter().flatten().collect())
}
