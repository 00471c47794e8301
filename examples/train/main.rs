//! Trains a small convolutional network to tell which way a line runs.
//!
//! With `--diverge` the learning rate grows at each step, until the handle's numerics check names
//! the layer that blew up.
//!
//! With the feature `rccl`, `--devices N` shares each batch among that many devices. If `WORLD_SIZE` is
//! set, this process is instead the one rank that a launcher has named.

#![forbid(unsafe_code)]

mod data;
mod network;
#[cfg(feature = "rccl")]
mod parallel;
mod training;

use std::process::ExitCode;

use rocm::miopen::{self, ErrorKind};

use training::{Result, STEPS};

/// Whether to diverge, and the number of devices.
fn parse_arguments() -> Option<(bool, Option<usize>)> {
    let (mut diverge, mut devices) = (false, None);
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str()? {
            "--diverge" => diverge = true,
            "--devices" => devices = Some(arguments.next()?.to_str()?.parse().ok()?),
            _ => return None,
        }
    }
    Some((diverge, devices))
}

fn run(diverge: bool, devices: Option<usize>) -> Result<Vec<f32>> {
    match (devices, std::env::var_os("WORLD_SIZE")) {
        (None | Some(1), None) => training::alone(diverge),
        (Some(_), Some(_)) => {
            Err("WORLD_SIZE is set, so each process has one device; leave out --devices".into())
        }
        #[cfg(feature = "rccl")]
        (Some(count), None) => parallel::on_devices(count, diverge),
        #[cfg(feature = "rccl")]
        (None, Some(_)) => parallel::as_launched(diverge),
        #[cfg(not(feature = "rccl"))]
        _ => Err("training on several devices needs `--features rccl`".into()),
    }
}

fn main() -> ExitCode {
    let Some((diverge, devices)) = parse_arguments() else {
        eprintln!("usage: train [--diverge] [--devices N]");
        return ExitCode::from(2);
    };
    match run(diverge, devices) {
        Ok(losses) => println!(
            "the loss went from {:.3} to {:.3}",
            losses[0],
            losses[STEPS - 1]
        ),
        Err(error)
            if error.downcast_ref().map(miopen::Error::kind) == Some(ErrorKind::Numerics) =>
        {
            println!("stopped by the numerics check: {error}")
        }
        Err(error) => {
            eprintln!("train: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn the_loss_falls() -> Result<()> {
    let losses = training::alone(false)?;
    let late = losses[STEPS - 10..].iter().sum::<f32>() / 10.0;
    assert!(late < losses[0] / 3.0, "{losses:?}");
    Ok(())
}

#[test]
fn the_check_names_the_layer_that_blew_up() {
    let error = training::alone(true).expect_err("the training diverges");
    let report = error
        .downcast_ref()
        .and_then(miopen::Error::numerics_report);
    let report = report.unwrap_or_else(|| panic!("{error}"));
    let layer = report.name().and_then(|name| name.split(':').next());
    assert!(matches!(layer, Some("features" | "classifier")), "{report}");
    assert_eq!(report.role(), miopen::Role::Output);
}
