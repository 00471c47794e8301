//! Data-parallel training: each rank takes a share of every batch, and the gradients are summed.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{env, thread};

use rocm::hip::{Device, Stream};
use rocm::rccl::{Communicator, CommunicatorOptions, Reduction, UniqueId};

use crate::network::Gradient;
use crate::training::{Result, Team, train};

const TIMEOUT: Duration = Duration::from_secs(300);

impl Team for Communicator {
    fn place(&self) -> (usize, usize) {
        (self.rank(), self.size())
    }

    fn sum(&self, gradients: &mut [Gradient<'_>], loss: f32) -> Result<f32> {
        let mut loss = self.stream().upload(&[loss])?;
        rocm::rccl::group(|group| {
            for gradient in gradients {
                group.all_reduce_in_place(self, &mut **gradient, Reduction::Sum)?;
            }
            group.all_reduce_in_place(self, &mut loss, Reduction::Sum)
        })?;
        self.synchronize()?;
        Ok(self.stream().download(&loss)?[0])
    }
}

fn options() -> CommunicatorOptions {
    CommunicatorOptions::new().timeout(TIMEOUT)
}

/// Trains on the first `count` devices, with a thread for each.
pub(crate) fn on_devices(count: usize, diverge: bool) -> Result<Vec<f32>> {
    let streams = (0..count).map(|id| Stream::new(Device::new(id)?));
    let streams = streams.collect::<Result<Vec<_>, _>>()?;
    let start = |rank: Communicator| thread::spawn(move || train(rank.stream(), &rank, diverge));
    let ranks = Communicator::all(&streams, &options())?;
    let threads = Vec::from_iter(ranks.into_iter().map(start));
    let results = Vec::from_iter(
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no rank panics")),
    );
    Ok(results.into_iter().collect::<Result<Vec<_>>>()?.remove(0))
}

/// Trains as the rank that a launcher has named in the environment.
pub(crate) fn as_launched(diverge: bool) -> Result<Vec<f32>> {
    let (rank, size) = (number("RANK")?, number("WORLD_SIZE")?);
    let stream = Stream::new(Device::new(number("LOCAL_RANK")?)?)?;
    let id =
        share_id(rank, size).map_err(|error| format!("cannot share the ranks' id: {error}"))?;
    let team = Communicator::join(&stream, id, rank, size, &options())?;
    train(&stream, &team, diverge)
}

fn variable(name: &str) -> Result<String> {
    Ok(env::var(name)
        .map_err(|_| format!("{name} is not set"))?
        .trim()
        .to_owned())
}

fn number(name: &str) -> Result<usize> {
    let text = variable(name)?;
    Ok(text
        .parse()
        .map_err(|_| format!("{name} must be a whole number, not {text:?}"))?)
}

/// Rank 0 makes the id, and the others fetch it from the port after `MASTER_PORT`. torchrun listens
/// on that one itself.
fn share_id(rank: usize, size: usize) -> Result<UniqueId> {
    let port = u16::try_from(number("MASTER_PORT")?.saturating_add(1))?;
    let address = (variable("MASTER_ADDR")?, port);
    if rank == 0 {
        let (id, listener) = (UniqueId::new()?, TcpListener::bind(&address)?);
        listener.set_nonblocking(true)?;
        for _ in 1..size {
            patiently(|| listener.accept())?
                .0
                .write_all(&id.to_bytes())?;
        }
        return Ok(id);
    }
    let (mut bytes, mut first) = (
        [0; UniqueId::SIZE],
        patiently(|| TcpStream::connect(&address))?,
    );
    first.set_read_timeout(Some(TIMEOUT))?;
    first.read_exact(&mut bytes)?;
    Ok(UniqueId::from_bytes(bytes))
}

/// The ranks start in any order.
fn patiently<T>(attempt: impl Fn() -> std::io::Result<T>) -> std::io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < TIMEOUT => thread::sleep(Duration::from_millis(100)),
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    const ROLE: &str = "TRAIN_TEST_ROLE";

    /// Runs this test again in each set of variables at once, with RCCL's sockets on loopback, and gives
    /// the losses that each process prints.
    fn losses_of(processes: &[&[(&str, &str)]]) -> Vec<Vec<f32>> {
        let name = thread::current().name().unwrap().to_owned();
        let start = |variables: &&[(&str, &str)]| {
            Command::new(env::current_exe().unwrap())
                .args([&name, "--exact", "--ignored", "--nocapture"])
                .envs([
                    ("NCCL_SOCKET_IFNAME", "lo"),
                    ("NCCL_IB_DISABLE", "1"),
                    ("NCCL_RAS_ENABLE", "0"),
                ])
                .envs([("NCCL_MAX_NCHANNELS", "2"), ("MASTER_ADDR", "127.0.0.1")])
                .env_remove("NCCL_COMM_ID")
                .envs(variables.iter().copied())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let finish = |child: std::process::Child| {
            let output = child.wait_with_output().unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            assert!(output.status.success(), "{text}");
            text.lines()
                .filter_map(|line| line.strip_prefix("loss ")?.parse().ok())
                .collect()
        };
        Vec::from_iter(processes.iter().map(start))
            .into_iter()
            .map(finish)
            .collect()
    }

    #[test]
    #[ignore = "needs RCCL and two devices"]
    fn two_devices_give_the_losses_of_one() -> Result<()> {
        if let Ok(role) = env::var(ROLE) {
            let losses = if role == "threads" {
                on_devices(2, false)
            } else {
                as_launched(false)
            };
            losses?.iter().for_each(|loss| println!("\nloss {loss}"));
            return Ok(());
        }
        let expected = crate::training::alone(false)?;
        let port = (TcpListener::bind("127.0.0.1:0")?.local_addr()?.port() - 1).to_string();
        let launched = |rank| {
            [
                (ROLE, "launched"),
                ("RANK", rank),
                ("LOCAL_RANK", rank),
                ("WORLD_SIZE", "2"),
                ("MASTER_PORT", &port),
            ]
        };
        let runs = [
            losses_of(&[&launched("0"), &launched("1")]),
            losses_of(&[&[(ROLE, "threads")]]),
        ];
        for losses in runs.concat() {
            let worst = losses
                .iter()
                .zip(&expected)
                .map(|(a, b)| (a - b).abs())
                .max_by(f32::total_cmp);
            println!("the losses differ by at most {worst:?}");
            assert!(
                losses.len() == expected.len() && worst <= Some(1e-4),
                "{losses:?}\n{expected:?}"
            );
        }
        Ok(())
    }
}
