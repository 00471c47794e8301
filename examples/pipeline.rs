//! Overlaps copies with compute: one stream moves chunks while another works on the previous one.
//!
//! There is no event in this file. Each buffer knows its last use, so a stream waits exactly where
//! it needs the other's result.

use std::time::{Duration, Instant};

use rocm::hip::{Device, DeviceBuffer, Kernel, Module, Out, PinnedBuffer, Result, Stream};

const SOURCE: &str = r#"
extern "C" __global__ void scramble(unsigned* values, size_t n, unsigned rounds) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned value = values[i];
    while (rounds--) value = (value ^ value >> 15) * 2654435761u;
    values[i] = value;
}"#;

const CHUNK: usize = 1 << 16;
const CHUNKS: usize = 8;
const ROUNDS: u32 = 16;

struct Job {
    kernel: Kernel<(Out<u32>, usize, u32)>,
    /// Only pinned memory can be copied while other work runs.
    input: PinnedBuffer<u32>,
    output: PinnedBuffer<u32>,
    /// The chunks take turns in these: one is being copied while the other is computed on.
    slots: [DeviceBuffer<u32>; 2],
}

impl Job {
    fn run(&mut self, copies: &Stream, compute: &Stream) -> Result<Duration> {
        self.output.write()?.fill(0);
        let config = self.kernel.config_for(CHUNK)?;
        let range = |chunk: usize| chunk * CHUNK..(chunk + 1) * CHUNK;
        let start = Instant::now();

        copies.copy(self.input.slice(range(0))?, &mut self.slots[0])?;
        for chunk in 0..CHUNKS {
            let [current, next] = &mut self.slots;
            // SAFETY: the kernel touches the `CHUNK` elements of the slot.
            unsafe {
                self.kernel
                    .launch(compute, config, (&mut *current, CHUNK, ROUNDS))
            }?;
            // The next upload goes ahead of this download, which has to wait for the kernel.
            if chunk + 1 < CHUNKS {
                copies.copy(self.input.slice(range(chunk + 1))?, next)?;
            }
            copies.copy(&*current, self.output.slice_mut(range(chunk))?)?;
            self.slots.swap(0, 1);
        }

        let output = self.output.read()?;
        let elapsed = start.elapsed();
        assert!(
            self.input
                .read()?
                .iter()
                .map(scramble)
                .eq(output.iter().copied())
        );
        Ok(elapsed)
    }
}

fn scramble(value: &u32) -> u32 {
    (0..ROUNDS).fold(*value, |v, _| (v ^ v >> 15).wrapping_mul(2_654_435_761))
}

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let (copies, compute) = (Stream::new(device)?, Stream::new(device)?);
    let values: Vec<u32> = (0..).take(CHUNKS * CHUNK).collect();
    let mut job = Job {
        kernel: Module::compile(device, SOURCE)?.kernel("scramble")?,
        input: PinnedBuffer::from_slice(device, &values)?,
        output: PinnedBuffer::zeros(device, values.len())?,
        slots: [copies.zeros(CHUNK)?, copies.zeros(CHUNK)?],
    };

    // The first use of each stream pays for setting it up.
    job.run(&copies, &compute)?;
    println!("{CHUNKS} chunks of {CHUNK} values on {}", device.name()?);
    println!("one stream:  {:.2?}", job.run(&compute, &compute)?);
    println!("two streams: {:.2?}", job.run(&copies, &compute)?);
    Ok(())
}
