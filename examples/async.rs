//! Awaits GPU work. One thread drives two jobs, and sleeps while both are on the device.
//!
//! The futures work on any executor; this file uses the small one of `futures-lite`.

use futures_lite::future;
use rocm::hip::{Device, Kernel, Module, Out, PinnedBuffer, Result, Stream};

/// The steps that the Collatz sequence takes from each number to 1.
const SOURCE: &str = r#"
extern "C" __global__ void collatz(unsigned first, unsigned* steps, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned count = 0;
    for (size_t value = first + i; value > 1; count++) value = value % 2 ? 3 * value + 1 : value / 2;
    steps[i] = count;
}"#;

type Collatz = Kernel<(u32, Out<u32>, usize)>;

/// The number from `first` to `first + count - 1` with the longest sequence, and its steps.
async fn longest(collatz: &Collatz, first: u32, count: usize) -> Result<(u32, u32)> {
    let stream = Stream::new(collatz.device())?;
    let mut steps = stream.zeros(count)?;
    let mut host = PinnedBuffer::zeros(stream.device(), count)?;

    // SAFETY: the kernel writes the `count` elements of `steps`.
    unsafe {
        collatz.launch(
            &stream,
            collatz.config_for(count)?,
            (first, &mut steps, count),
        )
    }?;
    stream.copy(&steps, &mut host)?;
    println!("enqueued {count} numbers from {first}");

    // Dropping the future here would be harmless: the buffers outlive the work that uses them.
    (&stream).await?;
    println!("finished {count} numbers from {first}");

    let host = host.read()?;
    let numbered = (first..).zip(host.iter().copied());
    Ok(numbered.max_by_key(|&(_, steps)| steps).unwrap_or_default())
}

fn main() -> Result<()> {
    let collatz = Module::compile(Device::new(0)?, SOURCE)?.kernel("collatz")?;
    let both = future::try_zip(longest(&collatz, 1000, 9000), longest(&collatz, 1, 999));
    let (large, small) = future::block_on(both)?;
    for (number, steps) in [small, large] {
        println!("{number} takes {steps} steps");
    }
    assert_eq!([small, large], [(871, 178), (6171, 261)]);
    Ok(())
}
