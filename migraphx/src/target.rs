//! What a program is compiled for.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use migraphx_sys::{migraphx_target, migraphx_target_t};

use crate::error::{Error, ErrorKind, Result, bail};
use crate::raw::{Owned, c_string, create, registry};

/// What a program is compiled for. It parses from, and displays as, `ref`, `cpu` or `gpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The reference implementation: slow, on the CPU, and in every installation. It needs no GPU
    /// and does not load HIP.
    Ref,
    /// An optimised CPU implementation, which most installations leave out.
    Cpu,
    /// An AMD GPU.
    Gpu,
}

impl Target {
    /// Every target that this crate knows.
    pub const ALL: &[Target] = &[Self::Ref, Self::Cpu, Self::Gpu];

    /// MIGraphX's name for the target.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ref => "ref",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        }
    }

    /// Whether programs can be compiled for the target here. [`load`](Self::load) says why not.
    pub fn is_available(self) -> bool {
        self.load().is_ok()
    }

    /// Loads the target's library, as compiling would. The error is
    /// [`TargetUnavailable`](ErrorKind::TargetUnavailable) if the installation lacks the target or
    /// the machine its device.
    #[doc(alias = "migraphx_target_create")]
    pub fn load(self) -> Result<()> {
        self.to_raw().map(drop)
    }

    /// The C target, which lives for ever and must not be destroyed.
    pub fn to_raw(self) -> Result<migraphx_target_t> {
        static LOADED: [OnceLock<Owned<migraphx_target>>; Target::ALL.len()] =
            [const { OnceLock::new() }; Target::ALL.len()];
        let slot = &LOADED[self as usize];
        if let Some(loaded) = slot.get() {
            return Ok(loaded.as_ptr());
        }
        let name = c_string(self.name())?;
        let _tables = registry::write()?;
        // SAFETY: the name ends in NUL, and no other thread is using the tables that loading fills.
        let target =
            unsafe { create!(migraphx_target_create(name.as_ptr())) }.map_err(|error| {
                error
                    .meaning(ErrorKind::TargetUnavailable)
                    .context(format_args!("cannot use the target `{self}`"))
            })?;
        Ok(slot.get_or_init(|| target).as_ptr())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL
            .iter()
            .find(|target| name.trim().eq_ignore_ascii_case(target.name()))
        {
            Some(&target) => Ok(target),
            None => bail!(
                InvalidValue,
                "there is no target `{name}`; use `ref`, `cpu` or `gpu`"
            ),
        }
    }
}
