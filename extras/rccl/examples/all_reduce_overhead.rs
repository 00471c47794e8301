//! Compares the host time of a small all-reduce on one rank with that of the C call.

use std::time::Instant;

use rccl::hip::{Device, Stream};
use rccl::sys::{ncclAllReduce, ncclResult_t};
use rccl::{Communicator, Element, Reduction, Result};

const CALLS: u32 = 200;
const ROUNDS: usize = 301;

fn main() -> Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let rank = Communicator::all(std::slice::from_ref(&stream), &Default::default())?.remove(0);
    let (source, mut target) = (stream.zeros::<f32>(256)?, stream.zeros::<f32>(256)?);
    let (from, to) = (source.as_raw().cast(), target.as_raw().cast());
    let (data_type, sum) = (f32::DATA_TYPE.as_raw(), Reduction::Sum.as_raw());

    let time = |call: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        let elapsed = start.elapsed() / CALLS;
        stream.synchronize()?;
        Ok(elapsed.as_secs_f64() * 1e6)
    };
    // The two take turns, so that each ratio compares like with like.
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let raw = time(&mut || {
            // SAFETY: both buffers have 256 elements, and only this stream uses them.
            let status = unsafe {
                ncclAllReduce(
                    from,
                    to,
                    256,
                    data_type,
                    sum,
                    rank.as_raw(),
                    stream.as_raw(),
                )
            }?;
            assert_eq!(status, ncclResult_t::ncclSuccess);
            Ok(())
        })?;
        let safe = time(&mut || rank.all_reduce(&source, &mut target, Reduction::Sum))?;
        rounds.push((safe / raw, raw, safe));
    }
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (ratio, raw, safe) = rounds[ROUNDS / 2];
    println!("all-reduce of 1 KiB: C {raw:.3} µs, safe {safe:.3} µs, median ratio {ratio:.3}");
    Ok(())
}
