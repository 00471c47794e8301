//! The sets of ranks that cases run on. Connecting takes seconds, so each is made once.

use std::env;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rccl::hip::{Device, Stream};
use rccl::{Communicator, CommunicatorOptions, Result, UniqueId};
use testkit::{Trial, skip};

const PEER: &str = "RCCL_TEST_PEER";
const DONE: &str = "<the peer is done>";
/// Far more than any case takes, so that a rank whose peer has failed does not wait for ever.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    pub(crate) run: fn(&Communicator) -> Result<()>,
}

/// A `Vec<Scenario>` of the listed functions.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {
        vec![$(crate::worlds::Scenario { name: stringify!($name), run: $name }),*]
    };
}
pub(crate) use scenarios;

/// Keeps RCCL's sockets on loopback.
///
/// # Safety
/// No other thread has started.
pub(crate) unsafe fn set_environment() {
    // SAFETY: the caller's promise.
    unsafe {
        env::set_var("NCCL_SOCKET_IFNAME", "lo");
        env::set_var("NCCL_IB_DISABLE", "1");
        env::set_var("NCCL_RAS_ENABLE", "0");
        env::remove_var("NCCL_COMM_ID");
        // Connecting takes the software GPU a moment for each channel.
        if env::var_os("NCCL_MAX_NCHANNELS").is_none() {
            env::set_var("NCCL_MAX_NCHANNELS", "2");
        }
    }
}

/// Cases take turns: HIP's streams share a few queues, in which their kernels would block each other.
pub(crate) fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn streams(count: usize) -> Vec<Stream> {
    let devices = Device::all().expect("these tests need a GPU");
    if devices.len() < count {
        skip(format!("needs {count} devices"));
    }
    devices[..count]
        .iter()
        .map(|&device| Stream::new(device).unwrap())
        .collect()
}

pub(crate) fn limited(limit: Duration) -> CommunicatorOptions {
    CommunicatorOptions::new().timeout(limit)
}

/// Runs `body` on what `place` holds, which is made anew after a failure.
fn with_kept<T>(
    place: &Mutex<Option<T>>,
    make: impl FnOnce() -> Result<T>,
    body: impl FnOnce(&mut T) -> Result<()>,
) -> Result<()> {
    let _turn = turn();
    let kept = place.lock().unwrap().take();
    let mut world = kept.map_or_else(make, Ok)?;
    body(&mut world)?;
    *place.lock().unwrap() = Some(world);
    Ok(())
}

pub(crate) fn alone(body: impl FnOnce(&Communicator) -> Result<()>) -> Result<()> {
    static WORLD: Mutex<Option<Vec<Communicator>>> = Mutex::new(None);
    with_kept(
        &WORLD,
        || Communicator::all(&streams(1), &Default::default()),
        |ranks| body(&ranks[0]),
    )
}

/// Two ranks of this process, with no time limit.
pub(crate) fn pair(body: impl FnOnce(&mut [Communicator]) -> Result<()>) -> Result<()> {
    static WORLD: Mutex<Option<Vec<Communicator>>> = Mutex::new(None);
    with_kept(
        &WORLD,
        || Communicator::all(&streams(2), &Default::default()),
        |ranks| body(ranks),
    )
}

pub(crate) fn on_threads(
    ranks: &mut [Communicator],
    run: impl Fn(&Communicator) -> Result<()> + Sync,
) -> Result<()> {
    let run = &run;
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(ranks.iter_mut().map(|rank| scope.spawn(move || run(rank))));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

/// Rank 1 of 2, in a process of its own. It runs each scenario that it is told to.
pub(crate) struct Peer {
    pub(crate) process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    /// Gives rank 0 too.
    pub(crate) fn start() -> Result<(Self, Communicator)> {
        let (stream, id) = (streams(2).remove(0), UniqueId::new()?);
        let mut process = Command::new(env::current_exe().unwrap())
            .env(PEER, id.to_bytes().map(|byte| byte.to_string()).join(","))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let peer = Self { process, output };
        Ok((
            peer,
            Communicator::join(&stream, id, 0, 2, &limited(PATIENCE))?,
        ))
    }

    pub(crate) fn run(&mut self, own: &Communicator, scenario: Scenario) -> Result<()> {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", scenario.name).unwrap();
        (scenario.run)(own)?;
        assert!(
            self.output.any(|line| line.unwrap() == DONE),
            "the other rank failed"
        );
        Ok(())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In a process that [`Peer`] has started, does its work and exits.
pub(crate) fn serve_if_peer(scenarios: &[Scenario]) {
    let Ok(text) = env::var(PEER) else { return };
    let bytes = Vec::from_iter(text.split(',').map(|byte| byte.parse().unwrap()));
    let id = UniqueId::from_bytes(bytes.try_into().unwrap());
    let rank = Communicator::join(&streams(2)[1], id, 1, 2, &limited(PATIENCE)).unwrap();
    for name in std::io::stdin().lines().map(|line| line.unwrap()) {
        let scenario = scenarios
            .iter()
            .find(|scenario| scenario.name == name)
            .unwrap();
        (scenario.run)(&rank).unwrap();
        println!("\n{DONE}");
    }
    drop(rank);
    std::process::exit(0);
}

/// Each scenario in each world. Ranks that share a process cannot be captured, and split together.
pub(crate) fn cases(scenarios: &[Scenario]) -> Vec<Trial> {
    static PROCESSES: Mutex<Option<(Peer, Communicator)>> = Mutex::new(None);
    let mut cases = Vec::new();
    for &scenario @ Scenario { name, run } in scenarios {
        cases.push(testkit::case(format!("alone::{name}"), move || alone(run)));
        if !name.ends_with("graph") && !name.contains("split") {
            cases.push(testkit::case(format!("threads::{name}"), move || {
                pair(|ranks| on_threads(ranks, run))
            }));
        }
        cases.push(testkit::case(format!("processes::{name}"), move || {
            with_kept(&PROCESSES, Peer::start, |(peer, own)| {
                peer.run(own, scenario)
            })
        }));
    }
    cases
}
