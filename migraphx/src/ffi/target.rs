//! What a program is compiled for.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use hip::{Device, DeviceGuard};
use migraphx_sys::{migraphx_target, migraphx_target_t};

use super::call::{USES_HIP, c_string, create};
use super::handle::Owned;
use super::registry;
use crate::error::{BoxError, Error, ErrorKind, Result, bail};

/// What a program is compiled for. It parses from, and displays as, `ref`, `cpu` or `gpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The reference implementation: slow, on the CPU, and in every installation. It needs no GPU
    /// and makes no HIP call.
    Ref,
    /// An optimised CPU implementation, which most installations leave out.
    Cpu,
    /// An AMD GPU.
    Gpu,
}

static LOADED: [OnceLock<Owned<migraphx_target>>; Target::ALL.len()] =
    [const { OnceLock::new() }; Target::ALL.len()];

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
        Placement::new(self, None, true).map(drop)
    }

    pub(crate) fn is_loaded(self) -> bool {
        LOADED[self as usize].get().is_some()
    }

    /// The C target, which lives for ever and must not be destroyed.
    pub fn as_raw(self) -> Result<migraphx_target_t> {
        let slot = &LOADED[self as usize];
        if let Some(loaded) = slot.get() {
            return Ok(loaded.as_raw());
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
        USES_HIP.fetch_or(self == Self::Gpu, Ordering::Relaxed);
        Ok(slot.get_or_init(|| target).as_raw())
    }
}

/// Where a compiled program runs, and on what memory. Its target is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Placement {
    Cpu(Target),
    Gpu { device: Device, offload_copy: bool },
}

impl Placement {
    /// With no `device`, the `gpu` target takes the thread's current one.
    pub(crate) fn new(target: Target, device: Option<Device>, offload_copy: bool) -> Result<Self> {
        // HIP comes first, so that the target's library finds the one that our loader chose.
        let placement = match target {
            Target::Gpu => Self::Gpu {
                device: amd_device(device)?,
                offload_copy,
            },
            _ => Self::Cpu(target),
        };
        target.as_raw().map(|_| placement)
    }

    pub(crate) fn target(self) -> Target {
        match self {
            Self::Cpu(target) => target,
            Self::Gpu { .. } => Target::Gpu,
        }
    }

    pub(crate) fn device(self) -> Option<Device> {
        match self {
            Self::Cpu(_) => None,
            Self::Gpu { device, .. } => Some(device),
        }
    }

    /// MIGraphX puts a program on the current device, and leaves the one that it used current.
    pub(crate) fn enter(self) -> Result<Option<DeviceGuard>> {
        Ok(self.device().map(Device::make_current).transpose()?)
    }

    /// Loads a compiled program on its device. MIGraphX's copies of the weights would end every
    /// capture that is under way.
    pub(crate) fn load<T>(self, load: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.enter()? {
            Some(_current) => hip::between_captures("loading a MIGraphX program", load)?,
            None => load(),
        }
    }
}

fn amd_device(chosen: Option<Device>) -> Result<Device> {
    let find = || -> Result<Device, BoxError> {
        // This fails on HIP's NVIDIA platform, and only counting says clearly that there is no GPU.
        hip::sys::library()?;
        Device::new(0)?;
        Ok(chosen.map_or_else(Device::current, Ok)?)
    };
    find().map_err(|error| {
        Error::new(
            ErrorKind::TargetUnavailable,
            format!("cannot use the target `gpu`: {error}"),
        )
    })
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
