//! The memory planner of the `gpu` target adds a parameter called `scratch`, and asserts that the
//! name is new. ROCm 6.2 to 7.2 have this.

use super::form::Form;
use crate::error::{Result, ensure};

pub(crate) fn check(form: &Form<'_>) -> Result<()> {
    let mut names = form.module("main").iter().map(|each| each.parameter());
    ensure!(
        names.all(|name| name != Some("scratch")),
        NotSupported,
        "the `gpu` target cannot take an input called `scratch`; rename it"
    );
    Ok(())
}
