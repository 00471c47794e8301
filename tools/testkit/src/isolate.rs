//! Reruns the current test in a process of its own.

use std::{
    env,
    ffi::OsStr,
    process::{self, Command, Output},
    thread,
};

use crate::suite::current_case;

const MARKER: &str = "ROCM_TEST_ISOLATED";
const FINISHED: &str = "<the isolated body finished>";

/// Whether this is the process that [`isolated`] started, where a test skips its set-up.
pub fn is_isolated() -> bool {
    env::var_os(MARKER).is_some()
}

/// Runs `body` in a new process that has these environment variables, and fails if that does.
///
/// The new process runs the current test from its start, so a test calls this once, and leaves
/// whatever must happen only in that process to `body`.
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) {
    let output = isolated_output(variables, body);
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout.contains(FINISHED),
        "the isolated test failed ({}):\n{stdout}\n{stderr}",
        output.status
    );
}

/// Like [`isolated`], but returns the process's output, for a body that is meant to crash.
pub fn isolated_output(variables: &[(&str, &str)], body: impl FnOnce()) -> Output {
    if is_isolated() {
        body();
        println!("{FINISHED}");
        process::exit(0);
    }
    let name = current_case().or_else(|| thread::current().name().map(str::to_owned));
    Command::new(env::current_exe().expect("the test binary has a path"))
        .args([
            &name.expect("called on the test's own thread"),
            "--exact",
            "--nocapture",
            // The body then runs on the main thread. HIP 6.4 can crash when another one calls exit.
            "--test-threads=1",
        ])
        .envs(
            variables
                .iter()
                .map(|(name, value)| (OsStr::new(name), OsStr::new(value))),
        )
        .env(MARKER, "1")
        .output()
        .expect("the test binary can be started")
}
