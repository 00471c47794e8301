//! Keeps the table in `docs/contributing/ported-tests.md` equal to the cases.

use std::{collections::BTreeMap, env, fmt::Write, fs};

use crate::{
    port::{Api, Port},
    support::Outcome,
};

const PAGE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/docs/contributing/ported-tests.md"
);
const HEADING: &str = "## The cases of `hip_unit`\n";

fn table(ports: &[&Port]) -> Outcome<String> {
    let mut by_file = BTreeMap::<_, Vec<&Port>>::new();
    for port in ports {
        by_file.entry(port.file).or_default().push(port);
    }
    let safe = ports.iter().filter(|port| port.api == Api::Safe).count();
    let mut text = format!(
        "{HEADING}\n{} cases from {} files, {safe} of them through the safe API alone.\n\n\
         | File in `catch/unit` | Safe API | With `hip-sys` |\n|---|---|---|\n",
        ports.len(),
        by_file.len(),
    );
    for (file, ports) in by_file {
        let [safe, raw] = [Api::Safe, Api::Raw].map(|api| {
            let cases = ports.iter().filter(|port| port.api == api);
            let names: Vec<_> = cases.map(|port| format!("`{}`", port.name)).collect();
            names.join(", ")
        });
        writeln!(text, "| `{file}` | {safe} | {raw} |")?;
    }
    Ok(text)
}

pub(crate) fn lists_every_case(ports: &[&Port]) -> Outcome {
    let page = include_str!("../../docs/contributing/ported-tests.md");
    let (introduction, _) = page.split_once(HEADING).ok_or("the heading is gone")?;
    let current = format!("{introduction}{}", table(ports)?);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, current)?;
    } else {
        assert!(page == current, "{PAGE} is stale: rerun with UPDATE_DOCS=1");
    }
    Ok(())
}
