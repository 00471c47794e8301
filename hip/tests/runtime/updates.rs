//! Updating a graph's instance: it is refused, or replays as the new graph does.
//!
//! `HIP_TEST_SEEDS=0..500` runs other seeds than the usual few.

use hip::{
    Access, Copy2d, DeviceBuffer, ErrorKind, Graph, GraphExec, GrowableBuffer, PinnedBuffer,
    Result, SharedBuffer, Stream, sys,
};
use testkit::Rng;

use crate::support::{Mix, alone, device, refused, seeds, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["updates" =>
        a_copy_can_gain_and_lose_rows,
        a_row_across_a_seam_counts_as_a_plain_copy,
        the_same_work_is_updated_in_place,
        other_dependencies_are_taken_on,
        random_updates_replay_as_the_new_graph,
    ]
}

const LEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Kernel,
    Copy,
    Rows,
    Fill,
    Write,
    FromPinned,
    LibraryCopy,
    LibraryRows,
    LibraryFill,
}

/// Each of these is one node of the same type.
const COPIES: [Kind; 7] = [
    Kind::Copy,
    Kind::Rows,
    Kind::Fill,
    Kind::Write,
    Kind::FromPinned,
    Kind::LibraryCopy,
    Kind::LibraryRows,
];

#[derive(Clone, Copy, Debug)]
struct Step {
    kind: Kind,
    stream: usize,
    from: usize,
    to: usize,
    value: u32,
}

struct Rig {
    streams: [Stream; 3],
    buffers: [SharedBuffer<u32>; 4],
    pinned: PinnedBuffer<u32>,
    mix: Mix,
}

impl Rig {
    fn new() -> Result<Self> {
        let streams = [(); 3].map(|()| stream());
        let buffer = |()| DeviceBuffer::into_shared(streams[0].zeros(LEN).unwrap());
        Ok(Self {
            buffers: [(); 4].map(buffer),
            pinned: PinnedBuffer::from_slice(device(), &[42; LEN])?,
            mix: Mix::load(device())?,
            streams,
        })
    }

    fn enqueue(&self, step: Step) -> Result<()> {
        let stream = &self.streams[step.stream];
        let (from, to) = (&self.buffers[step.from], &self.buffers[step.to]);
        let rows = Copy2d::new(2, 3).source_pitch(4).target_pitch(5);
        let library = |queue: &hip::Queue| {
            let (from, to, queue) = (from.as_raw().cast(), to.as_raw().cast(), queue.as_raw());
            let kind = sys::hipMemcpyKind::hipMemcpyDefault;
            // SAFETY: both buffers are declared, and have 64 bytes.
            let status = unsafe {
                match step.kind {
                    Kind::LibraryCopy => sys::hipMemcpyAsync(to, from, 40, kind, queue),
                    Kind::LibraryRows => sys::hipMemcpy2DAsync(to, 20, from, 16, 8, 3, kind, queue),
                    _ => sys::hipMemsetD32Async(to, step.value as i32, LEN, queue),
                }
            };
            assert_eq!(status.unwrap(), sys::hipError_t::hipSuccess);
        };
        match step.kind {
            Kind::Kernel => self.mix.launch(stream, from, from, to),
            Kind::Copy => stream.copy(from, to),
            Kind::Rows => stream.copy_2d(from, to, rows),
            Kind::Fill => stream.fill(to, step.value),
            Kind::Write => stream.write(&[step.value; LEN], to),
            Kind::FromPinned => stream.copy(&self.pinned, to),
            _ => stream.enqueue(&[Access::read(from), Access::write(to)], library),
        }
    }

    /// The steps on their own streams, so that only conflicts order them.
    fn capture(&self, steps: &[Step]) -> Result<Graph> {
        let [origin, forks @ ..] = &self.streams;
        origin.capture(|| {
            let start = origin.record_event()?;
            forks.iter().try_for_each(|fork| fork.wait(&start))?;
            steps.iter().try_for_each(|&step| self.enqueue(step))?;
            (forks.iter()).try_for_each(|fork| origin.wait(&fork.record_event()?))
        })
    }

    /// What `work` makes of the same values each time.
    fn outcome(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<Vec<u32>>> {
        for (buffer, first) in self.buffers.iter().zip((0..).step_by(100)) {
            self.streams[0].write(&Vec::from_iter(first..first + LEN as u32), buffer)?;
        }
        work()?;
        let download = |buffer| self.streams[0].download(buffer);
        self.buffers.iter().map(download).collect()
    }

    #[track_caller]
    fn assert_replays(&self, exec: &mut GraphExec, steps: &[Step]) -> Result<()> {
        let direct = self.outcome(|| steps.iter().try_for_each(|&step| self.enqueue(step)))?;
        let replayed = self.outcome(|| exec.launch(&self.streams[0]))?;
        assert_eq!(replayed, direct, "{steps:#?}");
        Ok(())
    }
}

fn step(kind: Kind, stream: usize, from: usize, to: usize) -> Step {
    let value = 1000 + to as u32;
    Step {
        kind,
        stream,
        from,
        to,
        value,
    }
}

fn a_copy_can_gain_and_lose_rows() {
    alone(|| {
        let rig = Rig::new()?;
        for (old, new) in COPIES
            .into_iter()
            .flat_map(|old| COPIES.map(|new| (old, new)))
        {
            let (old, new) = ([step(old, 0, 0, 1)], [step(new, 0, 2, 3)]);
            let mut exec = rig.capture(&old)?.instantiate()?;
            exec.update(&rig.capture(&new)?)?;
            rig.assert_replays(&mut exec, &new)?;
        }
        Ok(())
    });
}

/// `copy_2d` goes from one mapping of a growable buffer into the next by a plain copy for each row.
fn a_row_across_a_seam_counts_as_a_plain_copy() {
    crate::growable::require_growth();
    alone(|| {
        const SEAM: usize = 1 << 19;
        let stream = stream();
        let mut target = GrowableBuffer::<u32>::reserve(device(), 2 * SEAM)?;
        target.grow_to(&stream, SEAM)?;
        target.grow_to(&stream, 2 * SEAM)?;
        let (source, row) = (stream.upload(&[1, 2, 3, 4])?, Copy2d::new(4, 1));
        for [old, new] in [[0, SEAM - 2], [SEAM - 2, 0]] {
            stream.fill(target.slice_mut(new..new + 4)?, 0)?;
            let [first, second] = [old, new].map(|start| {
                stream.capture(|| stream.copy_2d(&source, target.slice_mut(start..)?, row))
            });
            let mut exec = first?.instantiate()?;
            let handle = exec.as_raw();
            exec.update(&second?)?;
            assert_ne!(exec.as_raw(), handle, "HIP was left to mix up two classes");
            exec.launch(&stream)?;
            assert_eq!(stream.download(target.slice(new..new + 4)?)?, [1, 2, 3, 4]);
        }
        Ok(())
    });
}

fn the_same_work_is_updated_in_place() {
    alone(|| {
        let rig = Rig::new()?;
        let kinds = [Kind::Kernel, Kind::LibraryFill, Kind::Copy, Kind::Fill];
        let steps = |offset: usize| {
            Vec::from_iter(
                (offset..)
                    .zip(kinds)
                    .map(|(at, kind)| step(kind, 0, at % 4, (at + 1) % 4)),
            )
        };
        let mut exec = rig.capture(&steps(0))?.instantiate()?;
        let handle = exec.as_raw();
        exec.update(&rig.capture(&steps(1))?)?;
        assert_eq!(exec.as_raw(), handle);
        rig.assert_replays(&mut exec, &steps(1))
    });
}

/// Two pairs of kernels, where each second one follows the other pair's first after the update.
fn other_dependencies_are_taken_on() {
    alone(|| {
        let rig = Rig::new()?;
        let kernels = |steps: &[_]| {
            Vec::from_iter(
                steps
                    .iter()
                    .map(|&(on, from, to)| step(Kind::Kernel, on, from, to)),
            )
        };
        let old = kernels(&[(0, 0, 0), (1, 1, 1), (0, 0, 2), (1, 1, 3)]);
        let new = kernels(&[(0, 0, 0), (1, 1, 1), (0, 0, 2), (2, 0, 3)]);
        let mut exec = rig.capture(&old)?.instantiate()?;
        let handle = exec.as_raw();
        exec.update(&rig.capture(&new)?)?;
        assert_ne!(exec.as_raw(), handle);
        let chain = kernels(&[(0, 0, 0); 4]);
        refused(
            exec.update(&rig.capture(&chain)?),
            ErrorKind::GraphUpdate,
            "other dependencies",
        );
        rig.assert_replays(&mut exec, &new)
    });
}

fn random_step(rng: &mut Rng, branches: usize) -> Step {
    let (from, copy) = (rng.below(4), *rng.pick(&COPIES));
    Step {
        kind: *rng.pick(&[
            Kind::Kernel,
            Kind::Kernel,
            Kind::LibraryFill,
            copy,
            copy,
            copy,
        ]),
        stream: rng.below(branches),
        from,
        to: (from + 1 + rng.below(3)) % 4,
        value: rng.next_u64() as u32,
    }
}

fn random_updates_replay_as_the_new_graph() {
    alone(|| {
        let rig = Rig::new()?;
        let (mut in_place, mut anew, mut refusals) = (0, 0, 0);
        for seed in seeds(0..20) {
            println!("seed {seed}");
            let (mut rng, branches) = (Rng::new(seed), 1 + seed as usize % 3);
            let mut steps =
                Vec::from_iter((0..rng.range(1..5)).map(|_| random_step(&mut rng, branches)));
            let mut exec = rig.capture(&steps)?.instantiate()?;
            for _ in 0..5 {
                // Most steps keep their kind, or nearly every update would be refused.
                let mut new = steps.clone();
                for step in &mut new {
                    let other = random_step(&mut rng, branches);
                    let (kind, stream) = (step.kind, step.stream);
                    *step = *rng.pick(&[
                        other,
                        Step { kind, ..other },
                        Step {
                            kind,
                            stream,
                            ..other
                        },
                    ]);
                }
                new.extend((rng.below(10) == 0).then(|| random_step(&mut rng, branches)));
                let handle = exec.as_raw();
                match exec.update(&rig.capture(&new)?) {
                    Ok(()) if exec.as_raw() == handle => (steps, in_place) = (new, in_place + 1),
                    Ok(()) => (steps, anew) = (new, anew + 1),
                    Err(error) if error.kind() == ErrorKind::GraphUpdate => refusals += 1,
                    Err(error) => return Err(error),
                }
                rig.assert_replays(&mut exec, &steps)?;
            }
        }
        assert!(
            in_place > 0 && anew > 0 && refusals > 0,
            "{in_place}, {anew}, {refusals}"
        );
        Ok(())
    });
}
