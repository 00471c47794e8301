//! Holds a run's skipped cases to a list, so that a broken probe cannot skip a suite unnoticed.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result, ensure};

use super::suites;

pub(crate) fn run(log: &str, list: &str) -> Result<()> {
    let read = |file| fs::read(file).with_context(|| format!("cannot read {file}"));
    check(
        &String::from_utf8_lossy(&read(log)?),
        &String::from_utf8(read(list)?)?,
    )
    .with_context(|| format!("the skips are not those of {list}"))
}

/// `list` has a line `SUITE CASE` for each skip, and comments that start with `#`.
fn check(log: &str, list: &str) -> Result<()> {
    let suites = suites(log);
    ensure!(!suites.is_empty(), "no suite ran");
    let mut skipped = BTreeSet::new();
    for suite in suites {
        let [.., count] = suite
            .totals
            .with_context(|| format!("{} did not finish", suite.name))?;
        ensure!(
            count == suite.skips.len(),
            "{} skipped {count} cases, not all by name",
            suite.name
        );
        skipped.extend(
            suite
                .skips
                .iter()
                .map(|(case, _)| format!("{} {case}", suite.name)),
        );
    }
    let listed = list
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let listed: BTreeSet<_> = listed.map(str::to_owned).collect();
    let new = skipped
        .difference(&listed)
        .map(|case| format!("\nnewly skipped: {case}"));
    let stale = listed
        .difference(&skipped)
        .map(|case| format!("\nlisted, but not skipped: {case}"));
    let differences: String = new.chain(stale).collect();
    ensure!(differences.is_empty(), "{differences}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{super::SAMPLE, *};

    #[test]
    fn only_the_listed_skips_pass() {
        let finished = &SAMPLE[..SAMPLE.find("     Running unittests").unwrap()];
        let list = "# One device.\r\nruntime memory::peers\r\n";
        check(finished, list).unwrap();
        for (log, list, cause) in [
            (finished, "", "newly skipped: runtime memory::peers"),
            (
                finished,
                "runtime memory::fills",
                "not skipped: runtime memory::fills",
            ),
            (
                &finished.replace("1 ignored", "2 ignored"),
                list,
                "not all by name",
            ),
            (SAMPLE, list, "miopen did not finish"),
            ("", "", "no suite ran"),
        ] {
            let error = check(log, list).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
