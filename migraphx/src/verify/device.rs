//! Runs a program on device memory, and finds the output elements that it never writes.

use hip::Stream;

use crate::error::Result;
use crate::run::{CompiledProgram, DeviceArgument, DeviceOutput};
use crate::value::{Argument, Inputs, Shape};

/// What the output buffers hold before each run. A result may equal one of these by chance, but not
/// both. The second is a large number in every type.
const FILLS: [u8; 2] = [0xaa, 0x55];

/// Each result of the second run, with the number of its elements that neither run wrote.
pub(super) fn run_twice(
    program: &mut CompiledProgram,
    stream: &Stream,
    inputs: &Inputs<'_>,
) -> Result<Vec<(Argument<'static>, usize)>> {
    let mut uploaded = Vec::new();
    for parameter in program.parameters() {
        if let Some(input) = inputs.get(parameter.name()) {
            // Unlike `eval`, `enqueue` takes only the strides that each parameter has.
            let input = input.laid_out(&parameter.layout_for(input.shape())?)?;
            uploaded.push((
                parameter.name().to_owned(),
                DeviceArgument::upload(stream, &input)?,
            ));
        }
    }
    let [first, second] = FILLS.map(|fill| run(program, stream, &uploaded, fill));
    let combine = |((_, first), (shape, second)): (Output, Output)| {
        let size = shape.data_type().size();
        let holds = |bytes: &[u8], at, fill| {
            bytes
                .iter()
                .skip(at * size)
                .take(size)
                .all(|&byte| byte == fill)
        };
        let is_unwritten =
            |&at: &usize| holds(&first, at, FILLS[0]) && holds(&second, at, FILLS[1]);
        let result = Argument::from_bytes(&shape, &second)?.into_owned()?;
        Ok((result, shape.offsets().filter(is_unwritten).count()))
    };
    first?.into_iter().zip(second?).map(combine).collect()
}

/// The bytes of a result. An argument would turn the fill into `true`.
type Output = (Shape, Vec<u8>);

fn run(
    program: &mut CompiledProgram,
    stream: &Stream,
    inputs: &[(String, DeviceArgument<'_>)],
    fill: u8,
) -> Result<Vec<Output>> {
    let mut buffers = Vec::new();
    for shape in program.output_shapes() {
        buffers.push(stream.upload(&vec![fill; shape.bytes()])?);
    }
    let inputs = inputs.iter().map(|(name, input)| (name.as_str(), input));
    let outputs = buffers.iter_mut().map(DeviceOutput::from_bytes).enumerate();
    let results = program.enqueue_into(stream, inputs, outputs)?;
    let download = |result: &DeviceArgument<'_>| {
        Ok((result.shape().clone(), stream.download(result.as_bytes())?))
    };
    results.iter().map(download).collect()
}
