//! Prints how well a kernel fills a multiprocessor, by block size and by shared memory.

use rocm::hip::{Device, Module, Out, Result};

const SOURCE: &str = r#"
extern "C" __global__ void reverse_each_block(float* values) {
    extern __shared__ float tile[];
    float* block = values + blockIdx.x * blockDim.x;
    tile[threadIdx.x] = block[threadIdx.x];
    __syncthreads();
    block[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}"#;

const SHARED_KIB: [usize; 3] = [4, 16, 32];

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let properties = device.properties()?;
    let kernel = Module::compile(device, SOURCE)?.kernel::<(Out<f32>,)>("reverse_each_block")?;
    println!(
        "{}: {} multiprocessors of {} threads; the kernel uses {} registers a thread",
        properties.name(),
        properties.multiprocessor_count(),
        properties.max_threads_per_multiprocessor(),
        kernel.attributes().registers,
    );
    let columns = SHARED_KIB.map(|kib| kernel.occupancy().shared_memory(kib << 10));

    println!("\nActive blocks on one multiprocessor, and the share of its threads in use:\n");
    print!("block size");
    for kib in SHARED_KIB {
        print!("{kib:>6} KiB shared");
    }
    println!();
    let mut block_size = properties.warp_size();
    while block_size <= kernel.attributes().max_threads_per_block {
        print!("{block_size:>10}");
        for occupancy in columns {
            let blocks = occupancy.max_active_blocks(block_size)?;
            let percent = 100.0 * occupancy.fraction(block_size)?;
            print!("{blocks:>11} {percent:>4.0}%");
        }
        println!();
        block_size *= 2;
    }

    print!(" suggested");
    for occupancy in columns {
        print!(
            "{:>9} threads",
            occupancy.max_potential_block_size()?.block_size
        );
    }
    println!();
    Ok(())
}
