//! Maintenance commands for the workspace, run as `cargo xtask COMMAND`.

mod api;
mod bindings;
mod coverage;
mod headers;
mod layout;
mod onnx_conformance;
mod results;
mod workspace;

use std::{env, process::ExitCode};

use anyhow::{Result, bail};

const USAGE: &str = "usage: cargo xtask COMMAND

  api                    fail if a public item or feature of the last release is gone or changed
  bindings [--check]     regenerate the committed bindings, or fail if they are not current
  card-report            run the tests and the benchmark, and write card-report.md
  skips LOG LIST         fail unless the test run in LOG skipped exactly the cases in LIST
  coverage [--check]     the same for docs/guide/coverage.md
  onnx-conformance DIR [--target ref|gpu] [--expect FILE]
                         run ONNX test cases; fail on a crash, or if a pass in FILE is lost
  layout                 compare the bindings' sizes and offsets with the C++ compiler's";

fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        ["api"] => api::run(),
        ["bindings"] => bindings::run(false),
        ["bindings", "--check"] => bindings::run(true),
        ["card-report"] => results::card_report::run(),
        ["skips", log, list] => results::skips::run(log, list),
        ["coverage"] => coverage::run(false),
        ["coverage", "--check"] => coverage::run(true),
        ["layout"] => layout::run(),
        ["onnx-conformance", folder, options @ ..] => onnx_conformance::run(folder, options),
        _ => bail!("{USAGE}"),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
