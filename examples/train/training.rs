//! The training loop, on one device or on several.

use rocm::hip::{Device, Stream};
use rocm::miopen::{Handle, NumericsMode};

use crate::data::{BATCH, Batch, Random};
use crate::network::{Gradient, Network};

pub(crate) type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

pub(crate) const STEPS: usize = 60;
const LEARNING_RATE: f32 = 0.3;

/// The ranks that train one network together.
pub(crate) trait Team {
    /// This rank's number, and how many there are.
    fn place(&self) -> (usize, usize);

    /// Replaces each gradient with its sum over the ranks, and gives the sum of their losses.
    fn sum(&self, gradients: &mut [Gradient<'_>], loss: f32) -> Result<f32>;
}

struct Alone;

impl Team for Alone {
    fn place(&self) -> (usize, usize) {
        (0, 1)
    }

    fn sum(&self, _: &mut [Gradient<'_>], loss: f32) -> Result<f32> {
        Ok(loss)
    }
}

pub(crate) fn alone(diverge: bool) -> Result<Vec<f32>> {
    train(&Stream::new(Device::new(0)?)?, &Alone, diverge)
}

/// Returns each step's loss. Every batch is new, so that is also the loss on unseen data.
pub(crate) fn train(stream: &Stream, team: &impl Team, diverge: bool) -> Result<Vec<f32>> {
    let (rank, size) = team.place();
    if size > BATCH {
        return Err(format!("a batch of {BATCH} images is too small for {size} ranks").into());
    }
    let handle = Handle::new(stream)?;
    if diverge {
        handle.set_check_numerics(NumericsMode::THROW);
    }
    // All ranks draw the same numbers, so they start with the same weights and see the same batches.
    let mut random = Random::new();
    let share = rank * BATCH / size..(rank + 1) * BATCH / size;
    let mut network = Network::new(&handle, share, &mut random)?;
    let (mut rate, mut losses) = (LEARNING_RATE, Vec::new());
    for step in 0..STEPS {
        let own_loss = network.differentiate(&handle, &Batch::new(&mut random))?;
        let loss = team.sum(&mut network.gradients(), own_loss)?;
        network.descend(&handle, rate)?;
        if rank == 0 {
            println!("step {step:2}: learning rate {rate:.1e}, loss {loss:.3e}");
        }
        losses.push(loss);
        if diverge {
            rate *= 4.0;
        }
    }
    Ok(losses)
}
