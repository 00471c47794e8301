use miopen::{
    DataType, ErrorKind, ReduceOp, Reduction, Result, Tensor, TensorDescriptor, bf16, f16,
};
use testkit::{Trial, cases};

use crate::reference::{Array, indices, moved};
use crate::support::{Gpu, Number, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["reduction" => each_operator, other_types, long_reductions_in_half, indices_of_the_largest, cases_without_a_kernel, short_buffers]
}

fn combine(op: ReduceOp, values: impl Iterator<Item = f64> + Clone) -> f64 {
    match op {
        ReduceOp::Sum => values.sum(),
        ReduceOp::Product => values.product(),
        ReduceOp::Min => values.fold(f64::MAX, f64::min),
        ReduceOp::Max => values.fold(f64::MIN, f64::max),
        ReduceOp::AbsMax => values.map(f64::abs).fold(0.0, f64::max),
        ReduceOp::Mean => values.clone().sum::<f64>() / values.count() as f64,
        ReduceOp::Norm1 => values.map(f64::abs).sum(),
        ReduceOp::Norm2 => values.map(|value| value * value).sum::<f64>().sqrt(),
        other => panic!("{other:?} has no reference"),
    }
}

fn check<T: Number>(
    gpu: &Gpu,
    op: ReduceOp,
    axes: &[usize],
    dims: &[usize],
    strides: &[usize],
) -> Result<()> {
    let (reduction, x) = (Reduction::new(op, axes), Array::random(dims, 1));
    let input = gpu.put_as::<T>(
        &x,
        &TensorDescriptor::with_strides(T::DATA_TYPE, dims, strides)?,
    );
    let mut y = gpu.blank::<T>(&reduction.output(input.descriptor())?);
    reduction.apply(&gpu.handle, &input, &mut y)?;

    let kept = axes
        .iter()
        .fold(dims.to_vec(), |dims, &axis| moved(&dims, axis, 1));
    let expected = Array::from_fn(&kept, |own| {
        let belongs =
            |index: &Vec<usize>| (0..dims.len()).all(|a| axes.contains(&a) || index[a] == own[a]);
        combine(op, indices(dims).filter(belongs).map(|index| x.at(&index)))
    });
    gpu.expect(&reduction, &y, &expected);
    Ok(())
}

fn each_operator() -> Result<()> {
    use ReduceOp::{AbsMax, Mean, Min, Norm1, Norm2, Product, Sum};
    let gpu = Gpu::new();
    for op in [Sum, Product, Min, AbsMax, Mean, Norm1, Norm2] {
        check::<f32>(&gpu, op, &[1], &[3, 5], &[1, 4])?;
    }
    check::<f32>(&gpu, Sum, &[1], &[3, 1], &[1, 1])
}

fn other_types() -> Result<()> {
    let gpu = Gpu::new();
    check::<f16>(&gpu, ReduceOp::Norm1, &[0, 1], &[3, 5], &[5, 1])?;
    check::<f64>(&gpu, ReduceOp::Sum, &[0, 2], &[2, 3, 2], &[6, 2, 1])
}

/// MIOpen keeps what each block of a long reduction found in the input's type.
fn long_reductions_in_half() -> Result<()> {
    use ReduceOp::{Mean, Norm1, Norm2, Product, Sum};
    const LEN: usize = 224 * 224;
    let gpu = Gpu::new();
    let reduce = |op, value: fn(usize) -> f64| {
        let x = gpu.put::<f16>(&Array::from_fn(&[LEN], |index| value(index[0])));
        let mut y = Tensor::<f16>::zeros(&gpu.stream, &[1])?;
        Reduction::new(op, &[0]).apply(&gpu.handle, &x, &mut y)?;
        Ok::<_, miopen::Error>(gpu.get(&y).values[0])
    };
    assert_eq!(reduce(Mean, |_| 128.0)?, 128.0);
    assert_eq!(reduce(Norm2, |_| 128.0)?, 128.0 * 224.0);
    assert_eq!(
        reduce(Sum, |i| if i < LEN / 2 { 512.0 } else { -512.0 })?,
        0.0
    );
    let factors = |i| match i {
        0..20 => 2.0,
        25_000..25_018 => 0.5,
        _ => 1.0,
    };
    assert_eq!(reduce(Product, factors)?, 4.0);
    assert!(reduce(Mean, |i| if i == LEN - 1 { f64::NAN } else { 1.0 })?.is_nan());
    check::<f16>(&gpu, Norm1, &[0, 2], &[33, 2, 41, 3], &[1, 5000, 120, 40])
}

fn indices_of_the_largest() -> Result<()> {
    let gpu = Gpu::new();
    let x = Tensor::from_slice(
        &gpu.stream,
        &[3, 3],
        &[1.0f32, 5.0, 2.0, -7.0, -9.0, -3.0, 1.0, f32::NAN, 2.0],
    )?;
    let (mut y, mut found) = (
        Tensor::zeros(&gpu.stream, &[3, 1])?,
        Tensor::zeros(&gpu.stream, &[3, 1])?,
    );
    Reduction::new(ReduceOp::Max, &[1]).apply_with_indices(&gpu.handle, &x, &mut y, &mut found)?;
    let largest = y.to_vec(&gpu.stream)?;
    assert!(
        largest[..2] == [5.0, -3.0] && largest[2].is_nan(),
        "{largest:?}"
    );
    assert_eq!(found.to_vec(&gpu.stream)?, [1, 2, 1]);

    let sum =
        Reduction::new(ReduceOp::Sum, &[1]).apply_with_indices(&gpu.handle, &x, &mut y, &mut found);
    refused(sum, ErrorKind::InvalidValue, &["Sum has no indices"]);
    let mut short = Tensor::zeros(&gpu.stream, &[2, 1])?;
    let max =
        Reduction::new(ReduceOp::Max, &[1]).apply_with_indices(&gpu.handle, &x, &mut y, &mut short);
    refused(max, ErrorKind::ShapeMismatch, &["i32[2, 1]", "i32[3, 1]"]);
    Ok(())
}

fn cases_without_a_kernel() -> Result<()> {
    let (gpu, sum) = (Gpu::new(), ReduceOp::Sum);
    refused(
        check::<bf16>(&gpu, sum, &[0], &[2], &[1]),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        check::<f32>(&gpu, sum, &[0], &[1; 7], &[1; 7]),
        ErrorKind::NotSupported,
        &["6 dimensions"],
    );
    let x = TensorDescriptor::new(DataType::F32, &[2])?;
    refused(
        Reduction::new(sum, &[1]).output(&x),
        ErrorKind::ShapeMismatch,
        &["no axis 1"],
    );
    refused(
        Reduction::new(sum, &[]).output(&x),
        ErrorKind::InvalidValue,
        &["one axis"],
    );
    Ok(())
}

fn short_buffers() {
    let (gpu, sum) = (Gpu::new(), Reduction::new(ReduceOp::Sum, &[1]));
    gpu.refuses_short([&[3, 2], &[3, 1]], |[x, y]| sum.apply(&gpu.handle, &*x, y));
}
