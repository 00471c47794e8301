//! rocBLAS through the safe API, against a reference on the host in `f64`.

mod checks;
mod guards;
mod host;
mod ordering;
mod ported;
mod samples;
mod seeded;

fn main() -> std::process::ExitCode {
    let cases = [
        guards::cases,
        ordering::cases,
        ported::cases,
        samples::cases,
        seeded::cases,
    ];
    testkit::run_cases(cases.iter().flat_map(|cases| cases()).collect())
}
