//! rocRAND through the safe crate.

mod behaviour;
mod ported;
mod reference;
mod support;

fn main() -> std::process::ExitCode {
    let subjects = [behaviour::cases, ported::cases, reference::cases];
    testkit::run_cases(subjects.iter().flat_map(|cases| cases()).collect())
}
