//! Recurrent networks.

mod network;
mod passes;
mod plan;
mod state;

pub use network::{RnnCell, Rnn, WeightBlock};
pub use passes::{RnnGradients, RnnInputs};
pub use plan::RnnPlan;
pub use state::{RnnState, RnnStateMut};
