//! The kernels alone on a GPU with waves of 64, where the software GPU cannot run rocBLAS.

use hip::half::bf16;
use hip::{Device, LaunchConfig, Stream};
use testkit::{Rng, softgpu};

use crate::generate::Result;
use crate::generate::config::Config;
use crate::generate::kernels::{Kernels, SPLITS, THREADS};
use crate::tiny::Tiny;

/// The other cases hold the kernels to the reference for waves of 32.
pub(crate) fn the_kernels_agree_for_waves_of_32_and_64() -> Result<()> {
    Device::new(0)?;
    softgpu::require();
    testkit::isolated(&[softgpu::UNLIKE, (softgpu::DEVICES, "2")], || {
        for tiny in [Tiny::odd(), Tiny::like_llama_3()] {
            let config = Config::new(&tiny.config).unwrap();
            let [wide, narrow] = [(0, "gfx90a"), (1, "gfx1030")].map(|(number, arch)| {
                let device = Device::new(number).unwrap();
                assert!(device.arch().unwrap().starts_with(arch));
                results(device, &config).unwrap()
            });
            for ((name, wide), (_, narrow)) in wide.iter().zip(&narrow) {
                assert!(agree(wide, narrow), "{name}: {wide:?} and {narrow:?}");
                let shifted = [&narrow[1..], &narrow[..1]].concat();
                assert!(!agree(wide, &shifted), "{name} gives nothing to compare");
            }
        }
    });
    Ok(())
}

/// The compiler orders sums in its own way for each GPU, which can tip a rounding to bf16.
fn agree(a: &[f32], b: &[f32]) -> bool {
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= (b.abs() / 128.0).clamp(2e-3, 0.5);
    a.iter().zip(b).all(is_close)
}

/// What each kernel makes of seeded inputs.
fn results(device: Device, config: &Config) -> Result<Vec<(&'static str, Vec<f32>)>> {
    const ROWS: usize = 5;
    const CONTEXT: usize = 300;
    let stream = &Stream::new(device)?;
    let kernels = Kernels::new(device, config, &crate::cache())?;
    let mut rng = Rng::new(3);
    let mut floats = |len| Vec::from_iter((0..len).map(|_| 2.0 * rng.signed_unit()));
    let to_bf16 = |floats: Vec<f32>| Vec::from_iter(floats.into_iter().map(bf16::from_f32));

    let table = stream.upload(&to_bf16(floats(config.vocabulary * config.hidden)))?;
    let products = stream.upload(&floats(ROWS * config.qkv().max(2 * config.inner)))?;
    let logits = stream.upload(&floats(config.vocabulary))?;
    let draws = stream.upload(&[0.7; CONTEXT])?;
    let turns = stream.upload(&config.turns(CONTEXT))?;
    let mut cache = stream.upload(&to_bf16(floats(2 * config.keys() * CONTEXT)))?;
    let mut tokens = stream.upload(&[3, 1, 4, 15, 92])?;
    let mut position = stream.upload(&[290])?;
    let mut splits = stream.zeros(SPLITS as usize * config.queries())?;
    let mut finished = stream.zeros(config.heads)?;
    let mut hidden = stream.zeros(ROWS * config.hidden)?;
    let mut normed = stream.zeros(ROWS * config.hidden)?;
    let mut gated = stream.zeros(ROWS * config.inner)?;
    let mut attended = stream.zeros(ROWS * config.queries())?;

    let (rows, context) = (ROWS as u32, CONTEXT as u32);
    let widened = |values: Vec<bf16>| Vec::from_iter(values.into_iter().map(f32::from));
    let (mut results, mut chosen) = (Vec::new(), Vec::new());
    // SAFETY: the grids are as the kernels' comments ask, and the buffers are sized for them.
    unsafe {
        let by_row = LaunchConfig::new(rows, THREADS);
        (kernels.embed).launch(stream, by_row, (&tokens, &table, &mut hidden))?;
        (kernels.rms_norm).launch(stream, by_row, (&hidden, &table, &mut normed))?;
        let by_number = LaunchConfig::new(((config.inner as u32).div_ceil(THREADS), rows), THREADS);
        (kernels.gate).launch(stream, by_number, (&products, &mut gated))?;
        for (rows, blocks, temperature) in [(rows, 1, 0.0), (1, SPLITS, 1.0)] {
            let by_head = LaunchConfig::new((config.heads as u32, rows, blocks), THREADS);
            let arguments = (
                &position,
                context,
                &turns,
                &products,
                &mut cache,
                &mut splits,
                &mut finished,
                &mut attended,
            );
            kernels.attend.launch(stream, by_head, arguments)?;
            results.push(("attend", widened(stream.download(&attended)?)));
            let arguments = (
                &logits,
                temperature,
                &draws,
                rows,
                context,
                &mut position,
                &mut tokens,
            );
            (kernels.sample).launch(stream, LaunchConfig::new(1, 1024), arguments)?;
            chosen.push(stream.download(&tokens)?[0] as f32);
        }
    }
    results.push(("rms_norm", widened(stream.download(&normed)?)));
    results.push(("gate", widened(stream.download(&gated)?)));
    results.push(("sample", chosen));
    Ok(results)
}
