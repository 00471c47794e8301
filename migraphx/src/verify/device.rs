//! Runs a program on device memory, and finds the output elements that it never writes.

use hip::Stream;

use crate::error::Result;
use crate::run::{CompiledProgram, DeviceArgument, DeviceOutput};
use crate::value::{Argument, Inputs};

/// What the output buffers hold before each run. A result may equal one of these by chance, but not
/// both. The second is a large number in every type.
const FILLS: [u8; 2] = [0xaa, 0x55];

/// One output of one run.
struct Output {
    result: Argument<'static>,
    /// For each element, whether it still holds the fill.
    untouched: Vec<bool>,
}

/// Each result of the second run, with the number of its elements that neither run wrote.
pub(super) fn run_twice(
    program: &mut CompiledProgram,
    stream: &Stream,
    inputs: &Inputs<'_>,
) -> Result<Vec<(Argument<'static>, usize)>> {
    let inputs = upload(program, stream, inputs)?;
    let first = run(program, stream, &inputs, FILLS[0])?;
    let second = run(program, stream, &inputs, FILLS[1])?;
    let combine = |(first, second): (Output, Output)| {
        let both = first.untouched.into_iter().zip(second.untouched);
        (
            second.result,
            both.filter(|&(first, second)| first && second).count(),
        )
    };
    Ok(first.into_iter().zip(second).map(combine).collect())
}

/// Unlike `eval`, `enqueue` takes only the strides that each parameter has.
fn upload<'i>(
    program: &CompiledProgram,
    stream: &Stream,
    inputs: &'i Inputs<'_>,
) -> Result<Vec<(&'i str, DeviceArgument<'static>)>> {
    let mut uploaded = Vec::new();
    for (name, input) in inputs {
        // Compiling may drop a parameter that nothing reads.
        let Some(parameter) = program
            .parameters()
            .iter()
            .find(|parameter| parameter.name() == name)
        else {
            continue;
        };
        parameter.admit(input.shape())?;
        let layout = parameter.layout_for(input.shape())?;
        let mut bytes = vec![0; layout.bytes()];
        input.copy_to(&layout, &mut bytes);
        uploaded.push((
            name,
            DeviceArgument::upload(stream, &Argument::from_bytes(&layout, &bytes)?)?,
        ));
    }
    Ok(uploaded)
}

fn run(
    program: &mut CompiledProgram,
    stream: &Stream,
    inputs: &[(&str, DeviceArgument<'_>)],
    fill: u8,
) -> Result<Vec<Output>> {
    let mut buffers = Vec::new();
    for shape in program.output_shapes() {
        let mut buffer = stream.zeros::<u8>(shape.bytes())?;
        stream.fill(&mut buffer, fill)?;
        buffers.push(buffer);
    }
    let inputs = inputs.iter().map(|(name, input)| (*name, input));
    let outputs = buffers.iter_mut().map(DeviceOutput::from_bytes).enumerate();
    let results = program.enqueue_into(stream, inputs, outputs)?;

    let download = |result: &DeviceArgument<'_>| {
        // An argument would turn the fill into `true`, so the bytes are looked at first.
        let (shape, bytes) = (result.shape(), stream.download(result.as_bytes())?);
        let size = shape.data_type().size();
        let holds_fill = |offset| {
            bytes[offset * size..][..size]
                .iter()
                .all(|&byte| byte == fill)
        };
        let untouched = shape.offsets().map(holds_fill).collect();
        Ok(Output {
            result: Argument::from_bytes(shape, &bytes)?.into_owned()?,
            untouched,
        })
    };
    results.iter().map(download).collect()
}
