//! The architectures that a device can have.

use std::ffi::CStr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arch {
    /// RDNA 2, as in a Radeon RX 6900.
    Gfx1030,
    /// CDNA 2, as in an Instinct MI210.
    Gfx90a,
}

impl Arch {
    pub(crate) const ALL: [Self; 2] = [Self::Gfx1030, Self::Gfx90a];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gfx1030 => "gfx1030",
            Self::Gfx90a => "gfx90a",
        }
    }

    pub(crate) fn isa(self) -> &'static CStr {
        match self {
            Self::Gfx1030 => c"amdgcn-amd-amdhsa--gfx1030",
            Self::Gfx90a => c"amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-",
        }
    }

    /// Whether it runs a code object with this `EF_AMDGPU_MACH` number.
    pub(crate) fn runs(self, machine: u8) -> bool {
        match self {
            // The second is gfx10-3-generic.
            Self::Gfx1030 => matches!(machine, 0x36 | 0x53),
            Self::Gfx90a => machine == 0x3f,
        }
    }

    pub(crate) fn wave_size(self) -> usize {
        match self {
            Self::Gfx1030 => 32,
            Self::Gfx90a => 64,
        }
    }

    pub(crate) fn simds_per_unit(self) -> u32 {
        match self {
            Self::Gfx1030 => 2,
            Self::Gfx90a => 4,
        }
    }

    pub(crate) fn chip_id(self) -> u32 {
        match self {
            Self::Gfx1030 => 0x73bf,
            Self::Gfx90a => 0x740f,
        }
    }
}
