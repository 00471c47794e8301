//! Runs the tests and the benchmark, and writes one page that a card's owner can paste into a bug report.

use std::{
    collections::BTreeMap,
    env,
    fmt::Write,
    fs,
    io::{self, BufRead, BufReader},
    process::Command,
};

use anyhow::{Result, ensure};
use regex::Regex;

use super::suites;
use crate::workspace::{output_of, root};

const FILE: &str = "card-report.md";

pub(crate) fn run() -> Result<()> {
    let (doctor, _) = cargo("run --quiet --example doctor")?;
    let (tests, passed) = cargo("test --workspace --features internals --no-fail-fast")?;
    let (benchmark, measured) = cargo("bench --quiet --bench overhead")?;

    let said = |program, arguments: &[&str]| {
        let output = output_of(Command::new(program).current_dir(root()).args(arguments));
        output.unwrap_or_default().trim().to_owned()
    };
    let page = format!(
        "# Report on a GPU\n\nCommit {}, {}, {}.\n\n```text\n{}\n```\n\n## Tests\n\n{}\n## Benchmark\n\n{}\n",
        said("git", &["describe", "--always", "--dirty"]),
        said("rustc", &["--version"]),
        said("uname", &["--kernel-name", "--kernel-release", "--machine"]),
        doctor.trim(),
        tests_section(&tests, passed)?,
        if measured {
            benchmark
        } else {
            last_words(&benchmark)
        },
    );
    let folders = [
        root().display().to_string(),
        env::var("HOME").unwrap_or_default(),
    ];
    let host = said("uname", &["--nodename"]);
    let short_host = host.split('.').next().unwrap_or_default();
    let page = anonymous(&page, &folders, &[&host, short_host, &said("id", &["-un"])])?;
    fs::write(FILE, page)?;
    println!("\nwrote {FILE}");
    ensure!(
        passed && measured,
        "not everything passed; {FILE} has the details"
    );
    Ok(())
}

/// Shows and returns all that cargo prints, and whether it succeeded.
fn cargo(arguments: &str) -> Result<(String, bool)> {
    let (reader, writer) = io::pipe()?;
    let mut child = Command::new("cargo")
        .args(arguments.split(' '))
        .current_dir(root())
        .env("CARGO_TERM_COLOR", "never")
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut log = String::new();
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        writeln!(log, "{line}")?;
    }
    Ok((log, child.wait()?.success()))
}

fn last_words(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    let last = lines[lines.len().saturating_sub(15)..].join("\n");
    format!("It failed, and ended with:\n\n```text\n{last}\n```\n")
}

fn tests_section(log: &str, passed: bool) -> Result<String> {
    let suites = suites(log);
    if suites.is_empty() && !passed {
        return Ok(last_words(log));
    }
    let mut text = "| Suite | Passed | Failed | Skipped |\n|---|---|---|---|\n".to_owned();
    let (mut failures, mut skips) = (String::new(), BTreeMap::<_, Vec<_>>::new());
    for suite in &suites {
        match suite.totals {
            Some([0, 0, 0]) => {}
            Some([passed, failed, skipped]) => {
                writeln!(text, "| {} | {passed} | {failed} | {skipped} |", suite.name)?
            }
            None => writeln!(text, "| {} | | **did not finish** | |", suite.name)?,
        }
        for case in &suite.failures {
            writeln!(failures, "- {} `{case}`", suite.name)?;
        }
        for (case, reason) in &suite.skips {
            skips.entry(reason).or_default().push(format!("`{case}`"));
        }
    }
    if !passed {
        // A bug report has room for the first few causes.
        let cause = Regex::new(
            r"(?m)^(---- .* ----\n|thread .* panicked at .*\n|  process didn't exit).{0,300}",
        )?;
        let causes: Vec<_> = cause
            .find_iter(log)
            .take(40)
            .map(|found| found.as_str())
            .collect();
        writeln!(
            text,
            "\n### Failures\n\n{failures}\n```text\n{}\n```",
            causes.join("\n")
        )?;
    }
    text += "\n### Skips\n\n";
    for (reason, cases) in skips {
        writeln!(text, "- {reason}: {}", cases.join(", "))?;
    }
    Ok(text)
}

/// `text` without these folders, any other home folder, or these names.
fn anonymous(text: &str, folders: &[String], names: &[&str]) -> Result<String> {
    let folders = folders
        .iter()
        .map(|folder| folder.trim_end_matches('/'))
        .filter(|folder| !folder.is_empty());
    let names = names.iter().filter(|name| !name.is_empty());
    let private: Vec<_> = folders
        .map(regex::escape)
        .chain([r"/(home|Users)/[^/\s]+".to_owned()])
        .chain(names.map(|name| format!(r"\b{}\b", regex::escape(name))))
        .collect();
    Ok(Regex::new(&format!("(?i){}", private.join("|")))?
        .replace_all(text, "…")
        .into_owned())
}

#[cfg(test)]
mod tests {
    use super::{super::SAMPLE, *};

    #[test]
    fn the_report_has_every_outcome_and_names_nobody() {
        let section = tests_section(SAMPLE, false).unwrap();
        assert!(section.contains("/home/ada/rocm") && section.contains("ada-laptop"));
        let folders = ["/home/ada/rocm/".to_owned(), String::new()];
        let section = anonymous(&section, &folders, &["Ada-Laptop", "ada", ""]).unwrap();
        for part in [
            "| runtime | 1 | 1 | 1 |",
            "| miopen | | **did not finish** | |",
            "| Doc-tests hip | 5 | 0 | 0 |",
            "- runtime `kernels::launches`",
            "at …/hip/tests/runtime/kernels.rs:9:5:\nno such file on …: /mnt/c…/x",
            "- needs two devices: `memory::peers`",
        ] {
            assert!(section.contains(part), "{part} is not in {section}");
        }
        assert!(
            tests_section("error: linker not found", false)
                .unwrap()
                .contains("linker not found")
        );
    }
}
