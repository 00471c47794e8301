//! The table of libraries. All that the loader knows of one is its row here.

use std::{ffi::CStr, fmt, ops::RangeInclusive};

/// What the loader knows of a library.
pub(crate) struct Record {
    name: &'static str,
    /// The file's name without prefix, version or extension.
    pub(crate) stem: &'static str,
    /// AMD's package, and Debian's.
    packages: [&'static str; 2],
    /// The numbers after `.so` whose interface the `-sys` crate declares.
    pub(crate) sonames: RangeInclusive<u32>,
    /// The same for the library's own major version, which often differs from its soname's.
    pub(crate) majors: RangeInclusive<u32>,
    pub(crate) version: VersionSource,
    pub(crate) hip: HipUse,
    /// Stems of libraries that it depends on, and that have one soname for several HIPs.
    pub(crate) companions: &'static [&'static str],
}

/// Where a library tells its version.
pub(crate) enum VersionSource {
    FileName,
    /// `status f(int *)` gives `major * .1 + minor * .2 + patch`.
    Packed(&'static CStr, u32, u32),
    /// `status f(size_t *, size_t *, size_t *)`.
    Parts(&'static CStr),
    /// `status f(char *, size_t)`.
    Text(&'static CStr),
    /// The soname of the library with this stem packs 2.14.0 as 2014000.
    Sibling(&'static str),
}

/// What a library wants of HIP.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HipUse {
    /// It is HIP's runtime or its compiler.
    Part,
    Needed,
    /// Part of it works where HIP cannot start.
    Optional,
}

macro_rules! components {
    ($($(#[$doc:meta])* $component:ident $record:tt)+) => {
        /// A library of a ROCm installation.
        #[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Component {
            $($(#[$doc])* $component,)+
        }

        impl Component {
            /// Every component. An installation need not have them all.
            pub const ALL: &[Self] = &[$(Self::$component),+];

            pub(crate) fn record(self) -> &'static Record {
                use {HipUse::*, VersionSource::*};
                static RECORDS: &[Record] = &[$(Record $record),+];
                &RECORDS[self as usize]
            }
        }
    };
}

components! {
    /// The HIP runtime, `libamdhip64`.
    Hip {
        name: "HIP", stem: "amdhip64", packages: ["rocm-hip-runtime", "libamdhip64-dev"],
        sonames: 6..=7, majors: 6..=7, version: Packed(c"hipRuntimeGetVersion", 10_000_000, 100_000),
        hip: Part, companions: &[],
    }
    /// HIP's run-time compiler, `libhiprtc`.
    Hiprtc {
        name: "hiprtc", stem: "hiprtc", packages: ["rocm-hip-runtime", "libamdhip64-dev"],
        sonames: 6..=7, majors: 6..=7, version: FileName,
        hip: Part, companions: &[],
    }
    /// The deep-learning primitives, `libMIOpen`.
    Miopen {
        name: "MIOpen", stem: "MIOpen", packages: ["miopen-hip", "libmiopen-dev"],
        sonames: 1..=1, majors: 3..=3, version: Parts(c"miopenGetVersion"),
        hip: Needed, companions: &[],
    }
    /// The graph compiler's C API, `libmigraphx_c`.
    Migraphx {
        name: "MIGraphX", stem: "migraphx_c", packages: ["migraphx", "libmigraphx-c-dev"],
        sonames: 3..=3, majors: 2..=2, version: Sibling("migraphx"),
        hip: Optional, companions: &[],
    }
    /// Dense linear algebra, `librocblas`.
    Rocblas {
        name: "rocBLAS", stem: "rocblas", packages: ["rocblas", "librocblas-dev"],
        sonames: 4..=5, majors: 4..=5, version: Text(c"rocblas_get_version_string"),
        hip: Needed, companions: &[],
    }
    /// Random numbers, `librocrand`.
    Rocrand {
        name: "rocRAND", stem: "rocrand", packages: ["rocrand", "librocrand-dev"],
        sonames: 1..=1, majors: 3..=4, version: Packed(c"rocrand_get_version", 100_000, 100),
        hip: Needed, companions: &[],
    }
    /// Fourier transforms, `libhipfft`.
    Hipfft {
        name: "hipFFT", stem: "hipfft", packages: ["hipfft", "libhipfft-dev"],
        sonames: 0..=0, majors: 1..=1, version: Packed(c"hipfftGetVersion", 10_000, 100),
        hip: Needed, companions: &["rocfft"],
    }
    /// Marks and ranges for profilers, `libroctx64`.
    Roctx {
        name: "roctx", stem: "roctx64", packages: ["roctracer", "libroctx-dev"],
        sonames: 4..=4, majors: 4..=4, version: FileName,
        hip: Optional, companions: &[],
    }
    /// Collective communication, `librccl`.
    Rccl {
        name: "RCCL", stem: "rccl", packages: ["rccl", "librccl-dev"],
        sonames: 1..=1, majors: 2..=2, version: Packed(c"ncclGetVersion", 10_000, 100),
        hip: Needed, companions: &[],
    }
}

impl Component {
    pub(crate) fn stem(self) -> &'static str {
        self.record().stem
    }

    pub(crate) fn remedy(self) -> String {
        let [amd, debian] = self.record().packages;
        format!("AMD's package {amd}, or Debian's {debian}")
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.record().name)
    }
}
