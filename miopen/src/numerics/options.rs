//! What a check reports, and what it does about an abnormal tensor.

use std::borrow::Cow;
use std::io::{self, Write};
use std::{fmt, process};

use log::Level;

use crate::error::{Error, Result};
use crate::report::{NumericsReport, Role};

bitflags::bitflags! {
    /// MIOpen's modes, with the values of its `MIOPEN_CHECK_NUMERICS` variable.
    ///
    /// A tensor is abnormal if it has a NaN or an infinity. With no flag, a check only returns its
    /// report.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[doc(alias = "CheckNumerics", alias = "MIOPEN_CHECK_NUMERICS")]
    pub struct NumericsMode: u32 {
        /// Logs every report through the `log` crate: as a warning if abnormal, or else as info.
        const INFO = 0x01;
        /// Logs an abnormal report as a warning.
        const WARN = 0x02;
        /// Returns an abnormal report inside an error; see [`Error::numerics_report`].
        const THROW = 0x04;
        /// Prints an abnormal report to standard error and aborts the process, unless `THROW` is set.
        const ABORT = 0x08;
        /// Adds [`NumericsReport::stats`].
        const COMPUTE_STATS = 0x10;
    }
}

impl NumericsMode {
    /// Logs, fails or aborts, in MIOpen's order.
    pub(super) fn act_on(self, report: NumericsReport) -> Result<NumericsReport> {
        let abnormal = report.is_abnormal();
        if self.contains(Self::INFO) || (abnormal && self.contains(Self::WARN)) {
            let level = if abnormal { Level::Warn } else { Level::Info };
            log::log!(target: "miopen::numerics", level, "{report}");
        }
        if abnormal && self.contains(Self::THROW) {
            return Err(Error::abnormal(report));
        }
        if abnormal && self.contains(Self::ABORT) {
            abort(&report);
        }
        Ok(report)
    }
}

/// Ends the process as [`NumericsMode::ABORT`] asks.
pub(crate) fn abort(finding: &dyn fmt::Display) -> ! {
    log::logger().flush();
    // Unlike `eprintln!`, this cannot panic, and a test harness does not hold it back.
    let _ = writeln!(
        io::stderr(),
        "aborting, as the numerics mode asks: {finding}"
    );
    process::abort()
}

/// The settings of a numerics check. A [`NumericsMode`] alone converts into them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct NumericsOptions {
    pub(super) mode: NumericsMode,
    pub(super) role: Role,
    pub(super) name: Option<Cow<'static, str>>,
}

impl NumericsOptions {
    /// No mode flags, the role of an output, and no name.
    pub fn new() -> Self {
        Self::default()
    }

    /// What to compute, and what to do about an abnormal tensor.
    pub fn mode(self, mode: NumericsMode) -> Self {
        Self { mode, ..self }
    }

    /// Labels the tensor as an input or an output.
    pub fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Names the tensor. The report, the log line and the error begin with the name.
    pub fn name(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }
}

impl From<NumericsMode> for NumericsOptions {
    fn from(mode: NumericsMode) -> Self {
        Self::new().mode(mode)
    }
}

impl From<&Self> for NumericsOptions {
    fn from(options: &Self) -> Self {
        options.clone()
    }
}
