//! Runs a folder of ONNX test cases through the `onnx` example, each in a process of its own.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use crate::workspace;

/// Long enough to compile a small model for a GPU.
const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Pass,
    Refused,
    Wrong,
    /// Also a panic, or a case that does not end.
    Crash,
}

impl Outcome {
    const ALL: [Self; 4] = [Self::Pass, Self::Refused, Self::Wrong, Self::Crash];

    fn name(self) -> &'static str {
        ["pass", "refused", "wrong", "crash"][self as usize]
    }
}

/// Prints a line for each case: its name, its outcome and the cause, with tabs between them.
pub(crate) fn run(folder: &str, mut options: &[&str]) -> Result<()> {
    let (mut target, mut baseline) = ("ref", String::new());
    while let Some((option, rest)) = options.split_first_chunk() {
        match *option {
            ["--target", name @ ("ref" | "cpu" | "gpu")] => target = name,
            ["--expect", path] => {
                baseline =
                    fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?
            }
            _ => break,
        }
        options = rest;
    }
    ensure!(
        options.is_empty(),
        "unexpected arguments {options:?}; there are --target ref|gpu and --expect FILE"
    );

    let mut cases = Vec::new();
    find_cases(Path::new(folder), &mut cases)?;
    ensure!(
        !cases.is_empty(),
        "{folder} holds no folder with a model.onnx"
    );
    let example = build_example()?;
    let mut outcomes = Vec::new();
    for case in cases {
        let name = case
            .canonicalize()?
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let (outcome, cause) = run_case(&example, &case, target)?;
        println!("{name}\t{}\t{cause}", outcome.name());
        outcomes.push((name, outcome));
    }
    let counts = Outcome::ALL.map(|kind| {
        let count = outcomes
            .iter()
            .filter(|(_, outcome)| *outcome == kind)
            .count();
        format!("{count} {}", kind.name())
    });
    eprintln!(
        "{} cases on {target}: {}",
        outcomes.len(),
        counts.join(", ")
    );
    judge(&outcomes, &baseline)
}

/// Fails on a crash, and on a case that passes in `baseline`, an earlier output, but not now. If
/// that lists the wrong cases, it fails on any other.
fn judge(outcomes: &[(String, Outcome)], baseline: &str) -> Result<()> {
    let named = |kind| {
        outcomes
            .iter()
            .filter(move |(_, outcome)| *outcome == kind)
            .map(|(name, _)| name.as_str())
    };
    let crashed: Vec<_> = named(Outcome::Crash).collect();
    ensure!(
        crashed.is_empty(),
        "these cases crashed: {}",
        crashed.join(" ")
    );
    let passed: Vec<_> = named(Outcome::Pass).collect();
    let expected = |kind: Outcome| -> Vec<_> {
        let rows = baseline.lines().filter_map(|line| line.split_once('\t'));
        let rows = rows.filter(|(_, rest)| rest.starts_with(kind.name()));
        rows.map(|(name, _)| name).collect()
    };
    let (mut lost, known) = (expected(Outcome::Pass), expected(Outcome::Wrong));
    lost.retain(|name| !passed.contains(name));
    let is_new = |name: &&str| !known.is_empty() && !known.contains(name);
    let wrong: Vec<_> = named(Outcome::Wrong).filter(is_new).collect();
    ensure!(
        wrong.is_empty(),
        "these cases have become wrong: {}",
        wrong.join(" ")
    );
    ensure!(
        lost.is_empty(),
        "these cases were expected to pass: {}",
        lost.join(" ")
    );
    ensure!(!passed.is_empty(), "no case passed; is MIGraphX installed?");
    Ok(())
}

fn find_cases(folder: &Path, cases: &mut Vec<PathBuf>) -> Result<()> {
    if folder.join("model.onnx").exists() {
        cases.push(folder.to_owned());
        return Ok(());
    }
    subfolders(folder)?
        .iter()
        .try_for_each(|folder| find_cases(folder, cases))
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)
        .with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.is_dir());
    paths.sort();
    Ok(paths)
}

/// Builds the example, which cargo puts beside this program.
fn build_example() -> Result<PathBuf> {
    let cargo = env::var_os("CARGO").unwrap_or("cargo".into());
    workspace::output_of(
        Command::new(cargo)
            .args(["build", "--example", "onnx"])
            .current_dir(workspace::root()),
    )?;
    Ok(env::current_exe()?.with_file_name("examples").join("onnx"))
}

/// The outcome of the first data set that does not pass.
fn run_case(example: &Path, case: &Path, target: &str) -> Result<(Outcome, String)> {
    let mut data_sets = subfolders(case)?;
    data_sets.retain(|folder| folder.join("output_0.pb").exists());
    if data_sets.is_empty() {
        bail!(
            "{} has no data set, such as test_data_set_0/output_0.pb",
            case.display()
        );
    }
    for data in data_sets {
        let arguments: [OsString; 5] = [
            case.join("model.onnx").into(),
            "--target".into(),
            target.into(),
            "--data".into(),
            data.into(),
        ];
        let (outcome, cause) = outcome_of(Command::new(example).args(arguments), TIME_LIMIT)?;
        if outcome != Outcome::Pass {
            return Ok((outcome, cause.replace(&format!("{}/", case.display()), "")));
        }
    }
    Ok((Outcome::Pass, String::new()))
}

fn outcome_of(command: &mut Command, limit: Duration) -> Result<(Outcome, String)> {
    let log = tempfile::NamedTempFile::new()?;
    let file = File::create(log.path())?;
    let Some(status) = wait(command.stdout(file.try_clone()?).stderr(file), limit)? else {
        return Ok((Outcome::Crash, format!("no end after {limit:?}")));
    };
    let text = String::from_utf8_lossy(&fs::read(log.path())?).replace('\t', " ");
    let line = |prefix| {
        text.lines()
            .find_map(|line| line.strip_prefix(prefix))
            .unwrap_or_default()
            .to_owned()
    };
    Ok(match status.code() {
        Some(0) => (Outcome::Pass, String::new()),
        Some(1) => (Outcome::Refused, line("error: ")),
        Some(2) if line("warning: ").is_empty() => (Outcome::Wrong, line("mismatch: ")),
        Some(2) => (Outcome::Wrong, format!("warned: {}", line("warning: "))),
        _ => (
            Outcome::Crash,
            format!("{status}: {}", text.lines().last().unwrap_or_default()),
        ),
    })
}

fn wait(command: &mut Command, limit: Duration) -> Result<Option<ExitStatus>> {
    let mut child = command.spawn().context("cannot run the onnx example")?;
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(10));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_end_has_its_outcome() {
        let outcome =
            |script, limit| outcome_of(Command::new("sh").args(["-c", script]), limit).unwrap();
        assert_eq!(outcome("true", TIME_LIMIT).0, Outcome::Pass);
        assert_eq!(
            outcome("echo error: no >&2; exit 1", TIME_LIMIT),
            (Outcome::Refused, "no".into())
        );
        assert_eq!(
            outcome("echo mismatch: y; exit 2", TIME_LIMIT),
            (Outcome::Wrong, "y".into())
        );
        assert_eq!(
            outcome("echo warning: NaN; echo mismatch: y; exit 2", TIME_LIMIT),
            (Outcome::Wrong, "warned: NaN".into())
        );
        assert_eq!(outcome("exit 101", TIME_LIMIT).0, Outcome::Crash);
        assert_eq!(outcome("kill $$", TIME_LIMIT).0, Outcome::Crash);
        assert_eq!(
            outcome("exec sleep 60", Duration::from_millis(20)).0,
            Outcome::Crash
        );
    }

    #[test]
    fn a_crash_or_a_lost_pass_fails_the_run() {
        let with = |second| [("a".to_owned(), Outcome::Pass), ("b".to_owned(), second)];
        judge(&with(Outcome::Wrong), "a\tpass\t\nb\trefused\twhy").unwrap();
        judge(&with(Outcome::Wrong), "b\twrong").unwrap();
        assert!(judge(&with(Outcome::Wrong), "c\twrong").is_err());
        assert!(judge(&with(Outcome::Crash), "").is_err());
        assert!(judge(&with(Outcome::Refused), "b\tpass\r\n").is_err());
        assert!(judge(&with(Outcome::Pass), "absent\tpass\t").is_err());
        assert!(judge(&with(Outcome::Refused)[1..], "").is_err());
    }
}
