//! test_assign.cpp, test_dynamic_shape.cpp, and the cases of shapes in test_cpu.cpp.
//!
//! Our shapes are Rust values, so each also goes through MIGraphX and must come back the same.

use rocm::migraphx::{DataType, DynamicDimension, ProgramBuilder, Result, Shape, sys};

fn through_migraphx(shape: &Shape) -> Result<Shape> {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    main.add_return(&[main.add_parameter("x", shape)?])?;
    let returned = builder.build()?.output_shapes()[0].clone();
    assert_eq!(returned, *shape);
    Ok(returned)
}

#[test]
fn shape_assign() -> Result<()> {
    let (s1, s2) = (
        Shape::new(DataType::F32, &[1, 3])?,
        Shape::new(DataType::F32, &[2, 3])?,
    );
    assert_ne!(s1, s2);
    let (raw1, raw2) = (s1.to_raw()?, s2.to_raw()?);
    // SAFETY: both shapes are live until they are destroyed, once each.
    unsafe {
        assert_eq!(Shape::from_raw(raw1)?, s1);
        sys::migraphx_shape_assign_to(raw1, raw2)?;
        assert_eq!(Shape::from_raw(raw1)?, s2);
        sys::migraphx_shape_destroy(raw1)?;
        sys::migraphx_shape_destroy(raw2)?;
    }
    Ok(())
}

#[test]
fn scalar_shape() -> Result<()> {
    let shape = through_migraphx(&Shape::scalar(DataType::F32)?)?;
    assert_eq!((shape.lengths(), shape.strides()), (&[1][..], &[0][..]));
    Ok(())
}

#[test]
fn strided_shape() -> Result<()> {
    let shape = through_migraphx(&Shape::with_strides(DataType::F32, &[2, 2], &[1, 2])?)?;
    assert_eq!(
        (shape.lengths(), shape.strides()),
        (&[2, 2][..], &[1, 2][..])
    );
    Ok(())
}

#[test]
fn create_dynamic_dimensions() -> Result<()> {
    let dd0 = DynamicDimension::new(1..=4);
    let dd1 = DynamicDimension::new(4..=4);
    let dd2 = DynamicDimension::new(1..=4).with_optimals(&[1, 2, 4]);
    assert!(!dd0.is_fixed() && dd1.is_fixed());
    assert_ne!(dd2, dd0);
    let dimensions = [dd0, dd1, dd2];
    let shape = through_migraphx(&Shape::dynamic(DataType::F32, dimensions.clone())?)?;
    assert_eq!(shape.dynamic_dimensions(), dimensions);
    Ok(())
}

#[test]
fn create_dynamic_shape() -> Result<()> {
    let dimensions = [
        (1..=4).into(),
        (78..=92).into(),
        DynamicDimension::new(1..=4).with_optimals(&[1, 4]),
    ];
    let shape = through_migraphx(&Shape::dynamic(DataType::F32, dimensions)?)?;
    assert!(shape.is_dynamic());
    assert_eq!(shape.dynamic_dimensions()[0], DynamicDimension::new(1..=4));
    assert!(!through_migraphx(&Shape::new(DataType::F32, &[3, 8])?)?.is_dynamic());
    Ok(())
}
