//! Captures many small launches once, replays them as one, and then swaps in new parameters.

use rocm::hip::{Device, In, Module, Out, Result, Stream};

/// One step of heat spreading along a ring.
const SOURCE: &str = r#"
extern "C" __global__ void diffuse(const float* from, float* to, unsigned n, float rate) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) to[i] = from[i] + rate * (from[(i + 1) % n] + from[(i + n - 1) % n] - 2 * from[i]);
}"#;

const CELLS: u32 = 256;
const STEPS_IN_A_GRAPH: usize = 20;

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let module = Module::compile(device, SOURCE)?;
    let diffuse = module.kernel::<(In<f32>, Out<f32>, u32, f32)>("diffuse")?;
    let config = diffuse.config_for(CELLS as usize)?;

    let stream = Stream::new(device)?;
    let mut heat = stream.zeros(CELLS as usize)?;
    let mut scratch = stream.zeros(heat.len())?;
    stream.fill(heat.slice_mut(..1)?, 100.0)?;

    let mut capture = |rate: f32| {
        stream.capture(|| {
            for _ in 0..STEPS_IN_A_GRAPH / 2 {
                // SAFETY: the kernel touches the `CELLS` elements of each buffer.
                unsafe {
                    diffuse.launch(&stream, config, (&heat, &mut scratch, CELLS, rate))?;
                    diffuse.launch(&stream, config, (&scratch, &mut heat, CELLS, rate))?;
                }
            }
            Ok(())
        })
    };
    let (slow, fast) = (capture(0.01)?, capture(0.25)?);
    // The graphs keep the memory that they use.
    drop(scratch);
    println!("captured {} launches", slow.node_count()?);

    let mut instance = slow.instantiate()?;
    let mut previous_peak = 100.0;
    for replay in 1..=6 {
        if replay == 4 {
            instance.update(&fast)?;
            println!("updated to a higher rate");
        }
        instance.launch(&stream)?;
        let cells = stream.download(&heat)?;
        let (peak, total) = (cells[0], cells.iter().sum::<f32>());
        println!("replay {replay}: peak {peak:5.2}, total {total:.2}");
        assert!(peak < previous_peak && (total - 100.0).abs() < 0.01);
        previous_peak = peak;
    }
    Ok(())
}
