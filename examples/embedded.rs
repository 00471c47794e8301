//! Launches a kernel that `build.rs` compiled with `hip-build`, so no compiler runs with the program.

use std::error::Error;

use rocm::hip::{Device, In, Module, Out, Stream};

#[cfg(hipcc)]
const CODE: Option<&[u8]> = Some(include_bytes!(concat!(env!("OUT_DIR"), "/reverse.co")));
// This repository also builds on machines with no compiler. A project that needs one can just fail.
#[cfg(not(hipcc))]
const CODE: Option<&[u8]> = None;

fn main() -> Result<(), Box<dyn Error>> {
    let failure = option_env!("HIPCC_FAILURE").unwrap_or("the feature test-kernels is off");
    let code = CODE.ok_or(format!("built without its kernel: {failure}"))?;

    let device = Device::new(0)?;
    // SAFETY: the bytes are the compiler's output.
    let module = unsafe { Module::from_bytes(device, code) }?;
    let reverse = module.kernel::<(In<i32>, Out<i32>, u32)>("reverse")?;

    let stream = Stream::new(device)?;
    let input = stream.upload(&[1, 2, 3, 4, 5])?;
    let mut output = stream.zeros(5)?;
    // SAFETY: the kernel touches the five elements of each buffer.
    unsafe { reverse.launch(&stream, reverse.config_for(5)?, (&input, &mut output, 5)) }?;

    let output = stream.download(&output)?;
    println!("{output:?}, from {} bytes of embedded code", code.len());
    assert_eq!(output, [5, 4, 3, 2, 1]);
    Ok(())
}
