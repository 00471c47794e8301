//! The ways of running a convolution, and how one is chosen.

use std::time::Duration;

use miopen_sys::{miopenConvAlgorithm_t, miopenConvSolution_t};

/// One of a convolution's three computations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// `y` from `x` and `w`.
    Forward,
    /// `dx` from `dy` and `w`.
    BackwardData,
    /// `dw` from `x` and `dy`.
    BackwardWeights,
}

/// How a plan ranks the solutions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Search {
    /// By the times in MIOpen's databases, or else by its estimates. Nothing is run.
    #[default]
    Immediate,
    /// By running them, on buffers of MIOpen's own, unless its databases have their times.
    #[doc(
        alias = "miopenFindSolutions",
        alias = "miopenFindConvolutionForwardAlgorithm"
    )]
    #[doc(
        alias = "miopenFindConvolutionBackwardDataAlgorithm",
        alias = "miopenFindConvolutionBackwardWeightsAlgorithm"
    )]
    Find,
    /// Like `Find`, but each is tuned first. This can take many minutes.
    Exhaustive,
}

/// Settings of a [`ConvolutionPlan`](crate::ConvolutionPlan).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlanOptions {
    pub(super) search: Search,
    pub(super) workspace_limit: usize,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl PlanOptions {
    /// Immediate mode, with as much workspace as the best solution wants.
    pub fn new() -> Self {
        Self {
            search: Search::Immediate,
            workspace_limit: usize::MAX,
        }
    }

    /// How the solutions are ranked.
    #[must_use]
    pub fn search(self, search: Search) -> Self {
        Self { search, ..self }
    }

    /// Leaves out the solutions that need more bytes of workspace.
    #[doc(alias = "miopenSetFindOptionWorkspaceLimit")]
    #[must_use]
    pub fn workspace_limit(self, workspace_limit: usize) -> Self {
        Self {
            workspace_limit,
            ..self
        }
    }
}

/// The family that a [`Solution`] belongs to.
#[doc(alias = "miopenConvAlgorithm_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// A matrix product, of patches that are first copied out.
    Gemm,
    /// The sums as they are defined.
    Direct,
    /// A product of Fourier transforms.
    Fft,
    /// Winograd's minimal filtering.
    Winograd,
    /// A matrix product that reads the patches in place.
    ImplicitGemm,
    /// One that a newer MIOpen has added.
    Other,
}

/// One way in which MIOpen can run a [`Pass`].
#[doc(alias = "miopenConvSolution_t")]
#[derive(Clone, Copy, Debug)]
pub struct Solution(pub(super) miopenConvSolution_t);

impl Solution {
    /// MIOpen's number for the solver.
    pub fn id(&self) -> u64 {
        self.0.solution_id
    }

    /// The family.
    pub fn algorithm(&self) -> Algorithm {
        match self.0.algorithm {
            miopenConvAlgorithm_t::miopenConvolutionAlgoGEMM => Algorithm::Gemm,
            miopenConvAlgorithm_t::miopenConvolutionAlgoDirect => Algorithm::Direct,
            miopenConvAlgorithm_t::miopenConvolutionAlgoFFT => Algorithm::Fft,
            miopenConvAlgorithm_t::miopenConvolutionAlgoWinograd => Algorithm::Winograd,
            miopenConvAlgorithm_t::miopenConvolutionAlgoImplicitGEMM => Algorithm::ImplicitGemm,
            _ => Algorithm::Other,
        }
    }

    /// The bytes of workspace that it needs.
    pub fn workspace_size(&self) -> usize {
        self.0.workspace_size
    }

    /// Its time. Unless a search has measured it, now or earlier, this is only a rank.
    pub fn time(&self) -> Option<Duration> {
        Duration::try_from_secs_f32(self.0.time / 1000.0).ok()
    }
}
