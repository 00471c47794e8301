//! Finds the frequency of a tone.

use std::f32::consts::TAU;

use hipfft::hip::{Device, Stream};
use hipfft::{Complex32, Plan};

const SAMPLES: usize = 9;

fn main() -> hipfft::Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let plan = Plan::<f32, Complex32>::new(&stream, &[SAMPLES])?;

    let tone: [f32; SAMPLES] =
        std::array::from_fn(|t| (TAU * 3.0 * t as f32 / SAMPLES as f32).sin());
    let mut spectrum = stream.zeros(plan.output_len())?;
    plan.forward(&mut stream.upload(&tone)?, &mut spectrum)?;

    for (cycles, value) in stream.download(&spectrum)?.iter().enumerate() {
        println!(
            "{cycles} cycles: amplitude {:.2}",
            2.0 * value.norm() / SAMPLES as f32
        );
    }
    Ok(())
}
