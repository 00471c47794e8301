//! Trains a small convolutional network to tell which way a line runs.
//!
//! With `--diverge` the learning rate grows at each step, until the handle's numerics check names
//! the layer that blew up.

#![forbid(unsafe_code)]

mod data;
mod network;

use std::process::ExitCode;

use rocm::hip::{Device, Stream};
use rocm::miopen::{ErrorKind, Handle, NumericsMode, Result};

use data::{Batch, Random};
use network::Network;

const STEPS: usize = 60;
const LEARNING_RATE: f32 = 0.3;

/// Returns each step's loss. Every batch is new, so that is also the loss on unseen data.
fn train(diverge: bool) -> Result<Vec<f32>> {
    let handle = Handle::new(&Stream::new(Device::new(0)?)?)?;
    if diverge {
        handle.set_check_numerics(NumericsMode::THROW);
    }
    let mut random = Random::new();
    let mut network = Network::new(&handle, &mut random)?;
    let (mut rate, mut losses) = (LEARNING_RATE, Vec::new());
    for step in 0..STEPS {
        let loss = network.step(&handle, &Batch::new(&mut random), rate)?;
        println!("step {step:2}: learning rate {rate:.1e}, loss {loss:.3e}");
        losses.push(loss);
        if diverge {
            rate *= 4.0;
        }
    }
    Ok(losses)
}

fn main() -> Result<ExitCode> {
    let diverge = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => false,
        [flag] if flag == "--diverge" => true,
        _ => {
            eprintln!("usage: train [--diverge]");
            return Ok(ExitCode::from(2));
        }
    };
    match train(diverge) {
        Ok(losses) => println!(
            "the loss went from {:.3} to {:.3}",
            losses[0],
            losses[STEPS - 1]
        ),
        Err(error) if error.kind() == ErrorKind::Numerics => {
            println!("stopped by the numerics check: {error}")
        }
        Err(error) => return Err(error),
    }
    Ok(ExitCode::SUCCESS)
}

#[test]
fn the_loss_falls() -> Result<()> {
    let losses = train(false)?;
    let late = losses[STEPS - 10..].iter().sum::<f32>() / 10.0;
    assert!(late < losses[0] / 3.0, "{losses:?}");
    Ok(())
}

#[test]
fn the_check_names_the_layer_that_blew_up() {
    let error = train(true).expect_err("the training diverges");
    let report = error.numerics_report().unwrap_or_else(|| panic!("{error}"));
    let layer = report.name().and_then(|name| name.split(':').next());
    assert!(matches!(layer, Some("features" | "classifier")), "{report}");
    assert_eq!(report.role(), rocm::miopen::Role::Output);
}
