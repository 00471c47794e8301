//! test_save_load.cpp.

use std::path::Path;

use rocm::migraphx::{Argument, BoxError, OnnxOptions, Program, Result};

use crate::models;

fn round_trip(
    name: &str,
    save: impl FnOnce(&Program, &Path) -> Result<()>,
) -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(name);
    let mut p1 =
        Program::parse_onnx_buffer(&models::conv_relu_maxpool_test(), &OnnxOptions::new())?;
    save(&p1, &path)?;
    let mut p2 = Program::load(&path)?;
    assert_eq!(p1.output_shapes(), p2.output_shapes());
    p1.sort()?;
    p2.sort()?;
    assert_eq!(p1, p2);
    Ok(())
}

#[test]
fn load_save_default() -> Result<(), BoxError> {
    round_trip("migraphx_api_load_save.mxr", |program, path| {
        program.save(path)
    })
}

#[test]
fn load_save_json() -> Result<(), BoxError> {
    round_trip("migraphx_api_load_save.json", |program, path| {
        program.save_json(path)
    })
}

#[test]
fn load_save_argument() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder
        .path()
        .join("migraphx_api_load_save_argument.msgpack");
    let a1 = Argument::from_slice(&[2, 2], &[1_f32, 2., 3., 4.])?;
    a1.save(&path)?;
    assert_eq!(Argument::load(&path)?, a1);
    Ok(())
}
