//! Reads what `cargo test` printed.

pub(crate) mod card_report;
pub(crate) mod skips;

use std::sync::LazyLock;

use regex::Regex;

/// The results of one test binary.
#[derive(Debug, Default, PartialEq)]
struct Suite {
    name: String,
    /// The counts of its last line: passed, failed and skipped. A binary that crashed has none.
    totals: Option<[usize; 3]>,
    failures: Vec<String>,
    /// Names and reasons.
    skips: Vec<(String, String)>,
}

fn suites(log: &str) -> Vec<Suite> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"^ +(?:Running .*?(\w+)-[0-9a-f]{16}\)?|(Doc-tests \w+))$",
            r"test (\S.*?) +\.\.\. (FAILED|ignored),? ?(.*)$",
            r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [start, case, totals] = &*PATTERNS;

    let mut suites: Vec<Suite> = Vec::new();
    for line in log.lines() {
        if let Some(found) = start.captures(line) {
            let name = found
                .get(1)
                .map_or_else(|| found[2].to_owned(), |name| name.as_str().to_owned());
            suites.push(Suite {
                name,
                ..Suite::default()
            });
        } else if let Some(suite) = suites.last_mut() {
            if let Some(found) = totals.captures(line) {
                // Doctests run in several batches.
                for (index, total) in suite.totals.get_or_insert_default().iter_mut().enumerate() {
                    *total += found[index + 1].parse().unwrap_or(0);
                }
            } else if let Some(found) = case.captures(line) {
                match &found[2] {
                    "FAILED" => suite.failures.push(found[1].to_owned()),
                    _ => suite.skips.push((found[1].to_owned(), found[3].to_owned())),
                }
            }
        }
    }
    suites
}

#[cfg(test)]
const SAMPLE: &str = "
     Running tests/runtime/main.rs (target/debug/deps/runtime-0123456789abcdef)
test memory::fills     ... ok
test memory::peers     ... ignored, needs two devices
test kernels::launches ... FAILED
thread 'main' (7) panicked at /home/ada/rocm/hip/tests/runtime/kernels.rs:9:5:
no such file on ada-laptop: /mnt/c/Users/ada/x
test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
     Running unittests src/lib.rs (target/debug/deps/miopen-0123456789abcdef)
test fuses ... ok
   Doc-tests hip
test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
test result: ok. 3 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
";
