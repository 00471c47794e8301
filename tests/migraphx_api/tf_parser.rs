//! test_tf_parser.cpp.

use rocm::migraphx::{BoxError, Program, Result, Shape, TfOptions};

use crate::models::tf;

fn output_shapes(graph: &[u8], options: &TfOptions) -> Result<Vec<Shape>> {
    Ok(Program::parse_tf_buffer(graph, options)?
        .output_shapes()
        .to_vec())
}

#[test]
fn load_tf() -> Result<(), BoxError> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, tf::add_test())?;
    assert_eq!(Program::parse_tf(&file)?.output_shapes().len(), 1);
    Ok(())
}

#[test]
fn load_tf_default_dim() -> Result<()> {
    let shapes = output_shapes(
        &tf::conv_batch_test(),
        &TfOptions::new().default_dimension(2).nhwc(true),
    )?;
    assert_eq!(shapes.len(), 1);
    assert_eq!(shapes[0].lengths()[0], 2);
    Ok(())
}

#[test]
fn load_tf_param_shape() -> Result<()> {
    let options = TfOptions::new()
        .input_lengths("0", &[1, 3])
        .input_lengths("1", &[1, 3]);
    let shapes = output_shapes(&tf::add_test(), &options)?;
    assert_eq!(shapes.len(), 1);
    assert_eq!(shapes[0].lengths(), [1, 3]);
    Ok(())
}

#[test]
fn load_tf_multi_outputs() -> Result<()> {
    let count = |names: &[&str]| {
        output_shapes(
            &tf::multi_output_test(),
            &TfOptions::new().outputs(names.iter().copied()),
        )
        .map(|shapes| shapes.len())
    };
    assert_eq!((count(&["relu", "tanh"])?, count(&["tanh"])?), (2, 1));
    Ok(())
}
