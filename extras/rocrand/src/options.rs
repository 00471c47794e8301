//! The settings of a generator.

use rocrand_sys::rocrand_rng_type;

/// An algorithm that makes random bits. None is fit for secrets.
#[doc(alias = "rocrand_rng_type")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Philox 4x32-10. It only counts, so a new seed or offset costs nothing.
    #[default]
    Philox,
    /// XORWOW. A new seed or offset runs a kernel that sets up a state for each thread.
    Xorwow,
    /// MRG32k3a, which has such states too.
    Mrg32k3a,
}

impl Engine {
    pub(crate) fn as_raw(self) -> rocrand_rng_type {
        match self {
            Self::Philox => rocrand_rng_type::ROCRAND_RNG_PSEUDO_PHILOX4_32_10,
            Self::Xorwow => rocrand_rng_type::ROCRAND_RNG_PSEUDO_XORWOW,
            Self::Mrg32k3a => rocrand_rng_type::ROCRAND_RNG_PSEUDO_MRG32K3A,
        }
    }
}

/// Settings for [`Generator::new_with`](crate::Generator::new_with).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GeneratorOptions {
    pub(crate) engine: Engine,
    pub(crate) offset: u64,
}

impl GeneratorOptions {
    /// Philox, from the start of its sequence.
    pub fn new() -> Self {
        Self::default()
    }

    /// The algorithm.
    #[must_use]
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// How many 32-bit words of the sequence are skipped.
    #[must_use]
    pub fn offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }
}
