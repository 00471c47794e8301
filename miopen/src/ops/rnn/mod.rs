//! Recurrent networks.

mod capture;
mod network;
mod passes;
mod plan;
mod state;

pub use network::{Rnn, RnnCell, WeightBlock};
pub use passes::{RnnGradients, RnnInputs};
pub use plan::RnnPlan;
pub use state::{RnnState, RnnStateMut};
