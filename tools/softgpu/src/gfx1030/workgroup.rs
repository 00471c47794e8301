//! Running the waves of one workgroup, in turns on one thread.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::code::Code;
use super::kernel::{Kernel, Launch};
use super::ops::{Memories, Operation};
use super::wave::{State, Wave};
use crate::fault::stop;
use crate::sync::lock;

/// The instructions in a wave's turn. Turns end so that a wave can spin on another's result,
/// and are short because libraries count on waves keeping roughly in step: MIGraphX's `topk`
/// reuses LDS with no barrier, only a long sort, after the last read.
const TURN: u64 = 1000;
/// The pause when every wave is asleep, which keeps a polling kernel from using a whole core.
const NAP: Duration = Duration::from_micros(50);

/// The hardware barrier behind `grid.sync()`.
#[derive(Default)]
pub(crate) struct GridBarrier {
    arrivals: Mutex<u64>,
    changed: Condvar,
}

impl GridBarrier {
    fn wait(&self, workgroups: u32) {
        let mut arrivals = lock(&self.arrivals);
        *arrivals += 1;
        let goal = arrivals.next_multiple_of(workgroups.into());
        if *arrivals == goal {
            self.changed.notify_all();
        }
        drop(
            self.changed
                .wait_while(arrivals, |arrivals| *arrivals < goal),
        );
    }
}

/// What a thread needs to run one workgroup of a launch after another.
pub(crate) struct Workgroup<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    grid_barrier: &'a GridBarrier,
    user_registers: Vec<u32>,
    waves: Vec<Wave>,
    memories: Memories,
    pub instructions: u64,
}

impl<'a> Workgroup<'a> {
    pub(crate) fn new(
        kernel: &'a Kernel,
        launch: &'a Launch,
        grid_barrier: &'a GridBarrier,
    ) -> Self {
        Self {
            kernel,
            launch,
            grid_barrier,
            user_registers: kernel.user_registers(launch),
            waves: kernel.waves(launch),
            memories: Memories::new(launch.device, launch.lds_size),
            instructions: 0,
        }
    }

    /// Runs workgroup number `index` to its end. `between_turns` gets the count of instructions so
    /// far, now and then.
    pub(crate) fn run(&mut self, index: u64, mut between_turns: impl FnMut(u64)) {
        let id = self
            .kernel
            .start(self.launch, &self.user_registers, index, &mut self.waves);
        loop {
            for number in 0..self.waves.len() {
                if let Err(fault) = self.take_turn(number) {
                    let offset = self.waves[number].pc.wrapping_sub(self.kernel.entry) as i64;
                    let (name, device) = (&self.kernel.name, self.launch.device);
                    stop(format_args!(
                        "fault in kernel {name}: {fault}\n  on device {device}, in workgroup {id:?}, wave {number}, {offset} bytes from the kernel's entry"
                    ));
                }
            }
            between_turns(self.instructions);
            let any = |state| self.waves.iter().any(|wave| wave.state == state);
            let woken = match (
                any(State::Running),
                any(State::Sleeping),
                any(State::AtBarrier),
            ) {
                (false, false, false) => return,
                (false, false, true) => State::AtBarrier,
                (false, true, _) => {
                    std::thread::sleep(NAP);
                    State::Sleeping
                }
                (true, ..) => State::Sleeping,
            };
            self.waves
                .iter_mut()
                .filter(|wave| wave.state == woken)
                .for_each(|wave| wave.state = State::Running);
        }
    }

    fn take_turn(&mut self, number: usize) -> Result<(), String> {
        let wave = &mut self.waves[number];
        self.instructions += interpret(&self.kernel.code, wave, &mut self.memories)?;
        match wave.state {
            State::Failed(reason) => return Err(reason.into()),
            State::InterruptingHost => (self.launch.interrupt)(),
            State::AtGridBarrier(count) if self.launch.is_cooperative => {
                self.grid_barrier.wait(count)
            }
            State::AtGridBarrier(_) => {
                return Err("a grid barrier needs a cooperative launch".into());
            }
            _ => return Ok(()),
        }
        wave.state = State::Running;
        Ok(())
    }
}

/// Runs a wave until it stops or its turn is over, and gives the number of instructions.
fn interpret(code: &Code, wave: &mut Wave, memories: &mut Memories) -> Result<u64, String> {
    let mut count = 0;
    while wave.state == State::Running && count < TURN {
        let decoded = code.fetch(wave.pc)?;
        wave.pc += decoded.size;
        count += 1;
        match &decoded.operation {
            Operation::Nothing => {}
            Operation::Compute(run) => run(wave, &decoded.instruction),
            Operation::Access(run) => {
                if let Err(fault) = run(wave, &decoded.instruction, memories) {
                    wave.pc -= decoded.size;
                    return Err(format!("{fault}\n  instruction: {}", decoded.text));
                }
            }
        }
    }
    Ok(count)
}
