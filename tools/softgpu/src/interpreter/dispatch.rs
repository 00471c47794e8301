//! Spreading a launch's workgroups over threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use super::fault::Fault;
use super::kernel::{Kernel, Launch};
use super::workgroup::{Grid, Workgroup};
use crate::arch::Arch;
use crate::clock;
use crate::counters::{INSTRUCTIONS, INTERPRETER_NANOSECONDS, WORKERS};
use crate::fault::stop;
use crate::settings::SETTINGS;

/// Most launches end before more threads would have started, so they come only after this many
/// instructions.
const WORTH_SHARING: u64 = 20_000;

struct Dispatch<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    workgroups: u64,
    next: AtomicU64,
    grid: Grid,
    instructions: AtomicU64,
}

impl Dispatch<'_> {
    /// Runs workgroups until none is left.
    fn work(&self, mut between_turns: impl FnMut(u64)) {
        let started = clock::thread_time();
        let mut workgroup = Workgroup::new(self.kernel, self.launch, &self.grid);
        while let index = self.next.fetch_add(1, Relaxed)
            && index < self.workgroups
            && !self.grid.has_failed()
        {
            workgroup.run(index, &mut between_turns);
        }
        self.instructions.fetch_add(workgroup.instructions, Relaxed);
        INTERPRETER_NANOSECONDS.add(clock::thread_time() - started);
        WORKERS.add((workgroup.instructions > 0).into());
    }
}

/// Runs a kernel to its end, and gives the number of wave instructions that it took.
pub(crate) fn run(kernel: &Kernel, launch: &Launch) -> Result<u64, Fault> {
    let (name, arch) = (&kernel.name, SETTINGS.arch(launch.device));
    if kernel.code.arch != arch {
        stop(format_args!(
            "kernel {name} was loaded for {}, but device {} is a {}",
            kernel.code.arch.name(),
            launch.device,
            arch.name()
        ));
    }
    if arch == Arch::Gfx1030 && !kernel.is_wave32() {
        stop(format_args!(
            "kernel {name} is wave64, which only gfx90a implements; compile it without -mwavefrontsize64"
        ));
    }
    let workgroups = launch.workgroup_count();
    let dispatch = &Dispatch {
        kernel,
        launch,
        workgroups,
        next: 0.into(),
        grid: Grid::default(),
        instructions: 0.into(),
    };
    thread::scope(|scope| {
        let add_threads = |most: u64| {
            for _ in 0..most.min(workgroups.saturating_sub(dispatch.next.load(Relaxed))) {
                scope.spawn(|| dispatch.work(|_| ()));
            }
        };
        if launch.is_cooperative {
            return add_threads(workgroups);
        }
        let mut spare_threads = SETTINGS.threads as u64 - 1;
        dispatch.work(|instructions| {
            if instructions >= WORTH_SHARING && spare_threads > 0 {
                add_threads(std::mem::take(&mut spare_threads));
            }
        });
    });
    let instructions = dispatch.instructions.load(Relaxed);
    INSTRUCTIONS.add(instructions);
    dispatch.grid.take_fault().map_or(Ok(instructions), Err)
}
