//! Running the waves of one workgroup, in turns on one thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::code::Code;
use super::fault::{Cause, Fault};
use super::kernel::{Kernel, Launch};
use super::ops::{Memories, Operation};
use super::wave::{State, Wave};
use crate::memory;
use crate::sync::lock;

/// The instructions in a wave's turn. Turns end so that a wave can spin on another's result,
/// and are short because libraries count on waves keeping roughly in step: MIGraphX's `topk`
/// reuses LDS with no barrier, only a long sort, after the last read.
const TURN: u64 = 1000;
/// The pause when every wave is asleep, which keeps a polling kernel from using a whole core.
const NAP: Duration = Duration::from_micros(50);

/// What the workgroups of a launch share: the barrier behind `grid.sync()`, and the first fault.
#[derive(Default)]
pub(crate) struct Grid {
    arrivals: Mutex<u64>,
    changed: Condvar,
    has_failed: AtomicBool,
    fault: Mutex<Option<Fault>>,
}

impl Grid {
    fn wait(&self, workgroups: u32) {
        let mut arrivals = lock(&self.arrivals);
        *arrivals += 1;
        let goal = arrivals.next_multiple_of(workgroups.into());
        if *arrivals == goal {
            self.changed.notify_all();
        }
        let must_wait = |arrivals: &mut u64| *arrivals < goal && !self.has_failed();
        drop(self.changed.wait_while(arrivals, must_wait));
    }

    fn fail(&self, fault: Fault) {
        lock(&self.fault).get_or_insert(fault);
        let _arrivals = lock(&self.arrivals);
        self.has_failed.store(true, Relaxed);
        self.changed.notify_all();
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    pub(crate) fn take_fault(&self) -> Option<Fault> {
        lock(&self.fault).take()
    }
}

/// What a thread needs to run one workgroup of a launch after another.
pub(crate) struct Workgroup<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    grid: &'a Grid,
    user_registers: Vec<u32>,
    waves: Vec<Wave>,
    memories: Memories,
    pub instructions: u64,
}

impl<'a> Workgroup<'a> {
    pub(crate) fn new(kernel: &'a Kernel, launch: &'a Launch, grid: &'a Grid) -> Self {
        Self {
            kernel,
            launch,
            grid,
            user_registers: kernel.user_registers(launch),
            waves: kernel.waves(launch),
            memories: Memories::new(launch.device, launch.lds_size),
            instructions: 0,
        }
    }

    /// Runs workgroup number `index` to its end, or to the launch's first fault. `between_turns`
    /// gets the count of instructions so far, now and then.
    pub(crate) fn run(&mut self, index: u64, mut between_turns: impl FnMut(u64)) {
        let id = self
            .kernel
            .start(self.launch, &self.user_registers, index, &mut self.waves);
        while !self.grid.has_failed() {
            if let Err((number, Fault { cause, report })) = self.take_turns() {
                let offset = self.waves[number].pc.wrapping_sub(self.kernel.entry) as i64;
                let (name, device) = (&self.kernel.name, self.launch.device);
                return self.grid.fail(cause.with(format!(
                    "fault in kernel {name}: {report}\n  on device {device}, in workgroup {id:?}, wave {number}, {offset} bytes from the kernel's entry"
                )));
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

    /// Gives each wave a turn. A fault comes with its wave's number.
    fn take_turns(&mut self) -> Result<(), (usize, Fault)> {
        let in_use = memory::in_use();
        for (number, wave) in self.waves.iter_mut().enumerate() {
            self.instructions += interpret(&self.kernel.code, wave, &mut self.memories)
                .map_err(|fault| (number, fault))?;
        }
        drop(in_use);
        (0..self.waves.len())
            .try_for_each(|number| self.attend(number).map_err(|fault| (number, fault)))
    }

    /// Does what a wave has stopped for, unless that depends on the other waves.
    fn attend(&mut self, number: usize) -> Result<(), Fault> {
        let wave = &mut self.waves[number];
        match wave.state {
            State::Trapped => {
                return Err(
                    Cause::Trap.with("the kernel trapped, as a failed assert or abort() does")
                );
            }
            State::Unimplemented(reason) => return Err(Cause::Unimplemented.with(reason)),
            State::InterruptingHost => (self.launch.interrupt)(),
            State::AtGridBarrier(count) if self.launch.is_cooperative => self.grid.wait(count),
            State::AtGridBarrier(_) => {
                return Err(Cause::Trap.with("a grid barrier needs a cooperative launch"));
            }
            _ => return Ok(()),
        }
        wave.state = State::Running;
        Ok(())
    }
}

/// Runs a wave until it stops or its turn is over, and gives the number of instructions.
fn interpret(code: &Code, wave: &mut Wave, memories: &mut Memories) -> Result<u64, Fault> {
    let mut count = 0;
    while wave.state == State::Running && count < TURN {
        let decoded = code
            .fetch(wave.pc)
            .map_err(|report| Cause::Unimplemented.with(report))?;
        wave.pc += decoded.size;
        count += 1;
        match &decoded.operation {
            Operation::Nothing => {}
            Operation::Compute(run) => run(wave, &decoded.instruction),
            Operation::Access(run) => {
                if let Err(fault) = run(wave, &decoded.instruction, memories) {
                    wave.pc -= decoded.size;
                    return Err(
                        Cause::Memory.with(format!("{fault}\n  instruction: {}", decoded.text))
                    );
                }
            }
        }
    }
    Ok(count)
}
