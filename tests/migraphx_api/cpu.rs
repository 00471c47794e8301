//! test_cpu.cpp, less its cases of shapes.

use rocm::migraphx::{
    Argument, DataType, OnnxOptions, Program, QuantizeOptions, Result, Shape, Target,
};

use crate::models;

fn parse(model: &[u8]) -> Result<Program> {
    Program::parse_onnx_buffer(model, &OnnxOptions::new())
}

/// The one result on generated inputs, whose shape neither compiling nor running changes.
fn compile_and_run(program: Program) -> Result<Argument<'static>> {
    let shapes_before = program.output_shapes().to_vec();
    let mut program = program.compile(Target::Ref)?;
    assert_eq!(shapes_before.len(), 1);
    assert_eq!(program.output_shapes(), shapes_before);
    let mut outputs = program.eval(&program.generate_inputs(0)?)?;
    assert_eq!(outputs.len(), 1);
    assert_eq!(*outputs[0].shape(), shapes_before[0]);
    Ok(outputs.remove(0))
}

#[test]
fn load_and_run() -> Result<()> {
    let output = compile_and_run(parse(&models::conv_relu_maxpool_test())?)?;
    assert_eq!(output.shape().lengths(), [1, 1, 14, 14]);
    Ok(())
}

#[test]
fn load_and_run_init_list() -> Result<()> {
    let mut program = parse(&models::conv_relu_maxpool_test())?.compile(Target::Ref)?;
    let generated = program
        .parameters()
        .iter()
        .map(|parameter| Argument::generate(parameter.shape(), 0));
    let [x, w, b]: [Argument; 3] = generated
        .collect::<Result<Vec<_>>>()?
        .try_into()
        .expect("three parameters");
    let outputs = program.eval([("2", &b), ("0", &x), ("1", &w)])?;
    assert_eq!(outputs.len(), 1);
    assert_eq!(*outputs[0].shape(), program.output_shapes()[0]);
    Ok(())
}

/// Upstream compares a program with references to itself, which cannot fail. This checks that the
/// type is really used, and that the results move, but by no more than its precision explains.
fn check_quantized(
    quantize: impl Fn(Program) -> Result<Program>,
    type_name: &str,
    tolerance: f64,
) -> Result<()> {
    let program = parse(&models::gemm_test())?;
    let quantized = quantize(program.try_clone()?)?;
    assert!(quantized.to_string().contains(type_name), "{quantized}");
    assert!(quantized != program && quantized == quantize(program.try_clone()?)?);
    let (exact, rough) = (
        compile_and_run(program)?.to_f64_vec()?,
        compile_and_run(quantized)?.to_f64_vec()?,
    );
    let error = exact
        .iter()
        .zip(&rough)
        .map(|(a, b)| (a - b).abs())
        .fold(0., f64::max);
    assert!(0. < error && error < tolerance, "{error}");
    Ok(())
}

fn calibrated(program: &Program) -> Result<QuantizeOptions<'static>> {
    Ok(QuantizeOptions::new().calibration(program.generate_inputs(0)?))
}

#[test]
fn quantize_fp16() -> Result<()> {
    check_quantized(
        |program| program.quantize_fp16(&QuantizeOptions::new()),
        "half_type",
        0.005,
    )?;
    let only =
        |name| parse(&models::gemm_test())?.quantize_fp16(&QuantizeOptions::new().operator(name));
    assert!(only("dot")?.to_string().contains("half_type"));
    assert!(!only("convolution")?.to_string().contains("half_type"));
    Ok(())
}

/// Upstream has no such case.
#[test]
fn quantize_bf16() -> Result<()> {
    check_quantized(
        |program| program.quantize_bf16(&QuantizeOptions::new()),
        "bf16_type",
        0.05,
    )
}

#[test]
fn quantize_int8() -> Result<()> {
    let options = calibrated(&parse(&models::gemm_test())?)?
        .operator("dot")
        .operator("convolution");
    check_quantized(|program| program.quantize_int8(&options), "int8_type", 0.05)?;
    let uncalibrated = parse(&models::gemm_test())?.quantize_int8(&QuantizeOptions::new())?;
    assert!(uncalibrated != parse(&models::gemm_test())?.quantize_int8(&options)?);
    Ok(())
}

#[test]
fn quantize_fp8() -> Result<()> {
    let options = calibrated(&parse(&models::gemm_test())?)?;
    check_quantized(
        |program| program.quantize_fp8(&options),
        "fp8e4m3fn_type",
        0.3,
    )
}

#[test]
fn load_and_run_user_input_shape() -> Result<()> {
    let options = OnnxOptions::new().input_lengths("0", &[2, 3, 64, 64]);
    let output = compile_and_run(Program::parse_onnx_buffer(
        &models::conv_relu_maxpool_test(),
        &options,
    )?)?;
    assert_eq!(output.shape().lengths(), [2, 1, 30, 30]);
    Ok(())
}

#[test]
fn zero_parameter() -> Result<()> {
    let output = compile_and_run(parse(&models::constant_fill_test())?)?;
    assert_eq!(output, Argument::from_slice(&[2, 3], &[1_f32; 6])?);
    Ok(())
}

#[test]
fn set_scalar_parameter() -> Result<()> {
    let model = models::implicit_add_bcast_test();
    assert_eq!(
        parse(&model)?.parameter_shape("1"),
        Some(&Shape::new(DataType::F32, &[3, 4, 1])?)
    );
    let with_scalar =
        Program::parse_onnx_buffer(&model, &OnnxOptions::new().input_lengths("1", &[]))?;
    assert_eq!(
        with_scalar.parameter_shape("1"),
        Some(&Shape::scalar(DataType::F32)?)
    );
    Ok(())
}

#[test]
fn get_main_module() -> Result<()> {
    let listing = parse(&models::constant_fill_test())?.to_string();
    assert!(
        listing.starts_with("module: \"main\"") && listing.contains("@literal{1, 1, 1, 1, 1, 1}"),
        "{listing}"
    );
    Ok(())
}

fn loop_lengths(model: &[u8], options: &OnnxOptions) -> Result<Vec<Vec<usize>>> {
    let program = Program::parse_onnx_buffer(model, options)?;
    Ok(program
        .output_shapes()
        .iter()
        .map(|shape| shape.lengths().to_vec())
        .collect())
}

#[test]
fn set_loop_default_iter_num() -> Result<()> {
    let options = OnnxOptions::new().default_loop_iterations(15);
    assert_eq!(
        loop_lengths(&models::loop_default_test(), &options)?,
        [vec![1], vec![15, 1]]
    );
    Ok(())
}

#[test]
fn set_loop_limit_iterations() -> Result<()> {
    let options = OnnxOptions::new()
        .default_loop_iterations(15)
        .limit_loop_iterations(10);
    assert_eq!(
        loop_lengths(&models::loop_default_test(), &options)?,
        [vec![1], vec![10, 1]]
    );
    Ok(())
}

#[test]
fn set_loop_limit_iterations2() -> Result<()> {
    let options = OnnxOptions::new().limit_loop_iterations(10);
    assert_eq!(
        loop_lengths(&models::loop_test_implicit_tripcnt(), &options)?,
        [vec![1], vec![10, 1]]
    );
    Ok(())
}

#[test]
fn set_external_data_path() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, (model, weights)) = (tempfile::tempdir()?, models::external_data_test());
    std::fs::write(folder.path().join("weights.bin"), weights)?;
    let program = Program::parse_onnx_buffer(
        &model,
        &OnnxOptions::new().external_data_folder(folder.path()),
    )?;
    compile_and_run(program.try_clone()?)?;
    let ones = Argument::from_vec(&[1, 3, 32, 32], vec![1_f32; 3 * 32 * 32])?;
    assert_eq!(
        program.compile(Target::Ref)?.eval([("0", &ones)])?[0].as_slice::<f32>()?,
        [77.; 14 * 14]
    );
    Ok(())
}
