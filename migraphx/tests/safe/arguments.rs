//! Shapes and arguments.

use migraphx::ErrorKind::{InvalidShape, OutOfMemory, TypeMismatch};
use migraphx::{Argument, DataType, Operation, Shape, Target, bf16, f16, sys};
use testkit::{Rng, Trial};

use crate::support::{Outcome, build, floats, refused, shape, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["arguments" =>
        impossible_shapes_are_refused,
        shapes_agree_with_migraphx,
        tuples_go_to_c_and_back,
        data_must_fit_its_shape,
        strided_data_reads_in_logical_order,
        changing_a_clone_or_a_borrow_copies_it,
        odd_bytes_are_made_valid,
        every_type_reads_as_migraphx_converts_it,
        half_types_compute,
    ]
}

fn impossible_shapes_are_refused() {
    refused(
        Shape::new(DataType::F32, &[1 << 62, 4]),
        InvalidShape,
        "larger than any memory",
    );
    refused(
        Shape::new(DataType::F32, &[(1 << 62) + 1]),
        InvalidShape,
        "larger than any memory",
    );
    refused(
        Shape::new(DataType::U8, &[0, usize::MAX, 2]),
        InvalidShape,
        "larger than any memory",
    );
    refused(
        Shape::with_strides(DataType::F32, &[3], &[usize::MAX]),
        InvalidShape,
        "larger than any memory",
    );
    refused(
        Shape::with_strides(DataType::F32, &[2, 2], &[1]),
        InvalidShape,
        "differ in number",
    );
    refused(
        Shape::new(DataType::F32, &[1; 65]),
        InvalidShape,
        "at most 64",
    );
    refused(
        Shape::new(DataType::Tuple, &[1]),
        InvalidShape,
        "Shape::tuple",
    );
    let (min, max) = (4, 1);
    refused(
        Shape::dynamic(DataType::F32, [min..=max]),
        InvalidShape,
        "allows no length",
    );
    refused(Shape::tuple([]), InvalidShape, "at least one");
    refused(
        (0..9).try_fold(floats(&[1]), |inner, _| Shape::tuple([inner])),
        InvalidShape,
        "nest",
    );
    refused(
        Argument::zeros(&floats(&[1 << 60])),
        OutOfMemory,
        "cannot allocate",
    );
}

fn shapes_agree_with_migraphx() -> Outcome {
    let mut rng = Rng::new(1);
    for _ in 0..500 {
        let lengths: Vec<_> = (0..rng.range(1..5)).map(|_| rng.below(5)).collect();
        let strides: Vec<_> = lengths.iter().map(|_| rng.below(7)).collect();
        let data_type = *rng.pick(&[DataType::Bool, DataType::BF16, DataType::F32, DataType::U64]);
        let ours = Shape::with_strides(data_type, &lengths, &strides)?;
        let (raw, index) = (ours.to_raw()?, rng.below(ours.elements().max(1)));
        let (mut elements, mut bytes, mut offset, mut standard) = (0, 0, 0, false);
        // SAFETY: the shape is live until it is destroyed, and the index is one of its elements.
        unsafe {
            sys::migraphx_shape_elements(&raw mut elements, raw)?;
            sys::migraphx_shape_bytes(&raw mut bytes, raw)?;
            sys::migraphx_shape_standard(&raw mut standard, raw)?;
            // MIGraphX calls a few overlapping layouts standard, and then ignores their strides.
            if elements > 0 && standard == ours.is_standard() {
                sys::migraphx_shape_index(&raw mut offset, raw, index)?;
                assert_eq!(ours.offset(index), Some(offset), "{ours:?}");
            }
            assert_eq!(Shape::from_raw(raw)?, ours);
            sys::migraphx_shape_destroy(raw)?;
        }
        assert_eq!(
            (ours.elements(), ours.bytes()),
            (elements, bytes),
            "{ours:?}"
        );
        assert_eq!(ours.offset(elements), None);
    }
    Ok(())
}

fn tuples_go_to_c_and_back() -> Outcome {
    let tuple = Shape::tuple([
        floats(&[2]),
        Shape::tuple([Shape::dynamic(DataType::I64, [1..=4])?])?,
    ])?;
    assert_eq!(tuple.to_string(), "(f32[2], (i64[1..=4]))");
    let raw = tuple.to_raw()?;
    // SAFETY: the shape is live until it is destroyed.
    unsafe {
        assert_eq!(Shape::from_raw(raw)?, tuple);
        sys::migraphx_shape_destroy(raw)?;
    }
    refused(Argument::zeros(&tuple), InvalidShape, "definite lengths");
    Ok(())
}

fn data_must_fit_its_shape() -> Outcome {
    refused(
        Argument::from_slice(&[2, 3], &[0_f32; 5]),
        InvalidShape,
        "needs 6 elements, and the data has 5",
    );
    refused(
        Argument::from_vec(&[2, 3], vec![0_f32; 7]),
        InvalidShape,
        "the data has 7",
    );
    refused(
        Argument::with_shape(&floats(&[2]), &[1_i32, 2]),
        TypeMismatch,
        "not of type i32",
    );
    refused(
        Argument::with_shape(
            &Shape::with_strides(DataType::F32, &[2], &[3])?,
            &[0_f32; 3],
        ),
        InvalidShape,
        "needs 4",
    );
    refused(
        Argument::with_shape(&Shape::dynamic(DataType::F32, [1..=2])?, &[0_f32; 2]),
        InvalidShape,
        "definite",
    );
    refused(vector(&[1_f32]).to_vec::<i32>(), TypeMismatch, "f32[1]");
    refused(
        vector(&[f16::ONE]).as_slice::<bf16>(),
        TypeMismatch,
        "f16[1]",
    );
    Ok(())
}

fn strided_data_reads_in_logical_order() -> Outcome {
    let every_other = Argument::with_shape(
        &Shape::with_strides(DataType::I32, &[2, 2], &[0, 2])?,
        &[1, 9, 2, 9],
    )?;
    assert_eq!(every_other.to_vec::<i32>()?, [1, 2, 1, 2]);
    assert_eq!(every_other, Argument::from_slice(&[2, 2], &[1, 2, 1, 2])?);
    assert_ne!(every_other, Argument::from_slice(&[4], &[1, 2, 1, 2])?);
    assert_ne!(every_other, Argument::from_slice(&[2, 2], &[1, 2, 1, 3])?);
    refused(every_other.as_slice::<i32>(), InvalidShape, "to_vec");

    // A parameter that is returned keeps its strides through MIGraphX.
    let transposed = Shape::with_strides(DataType::I32, &[2, 3], &[1, 2])?;
    let mut program = build(&[("x", transposed)], |_, x| Ok(x.to_vec()))?.compile(Target::Ref)?;
    let results = program.eval([("x", &Argument::from_slice(&[2, 3], &[1, 2, 3, 4, 5, 6])?)])?;
    assert_eq!(results[0].to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    Ok(())
}

fn changing_a_clone_or_a_borrow_copies_it() -> Outcome {
    let data = [1, 2];
    let mut borrowed = Argument::from_slice(&[2], &data)?;
    assert_eq!(borrowed.as_slice::<i32>()?.as_ptr(), data.as_ptr());
    borrowed.as_mut_slice()?[0] = 7;
    let mut clone = borrowed.clone();
    clone.as_mut_slice()?[1] = 8;
    assert_eq!(
        (data, borrowed.to_vec()?, clone.to_vec()?),
        ([1, 2], vec![7, 2], vec![7, 8])
    );
    let place = clone.as_bytes().as_ptr();
    assert_eq!(
        clone.as_mut_slice::<i32>()?.as_ptr().cast(),
        place,
        "the only holder needs no copy"
    );
    Ok(())
}

fn odd_bytes_are_made_valid() -> Outcome {
    assert_eq!(
        Argument::from_bytes(&shape(DataType::Bool, &[3]), &[0, 1, 200])?.as_slice::<bool>()?,
        [false, true, true]
    );
    let bytes = [7_u8; 12];
    for start in 0..4 {
        let argument = Argument::from_bytes(&shape(DataType::U32, &[2]), &bytes[start..][..8])?;
        assert!(argument.as_slice::<u32>()?.as_ptr().is_aligned());
        assert_eq!(argument.to_vec::<u32>()?, [0x0707_0707; 2]);
    }
    Ok(())
}

/// This also shows that each type has the right number in the C API.
fn every_type_reads_as_migraphx_converts_it() -> Outcome {
    use DataType::*;
    let bytes: Vec<u8> = (0..=255).collect();
    for data_type in [
        Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F8E4M3Fn, F8E4M3Fnuz, F8E5M2,
        F8E5M2Fnuz,
    ] {
        let input = Argument::from_bytes(&shape(data_type, &[256 / data_type.size()]), &bytes)?;
        let convert = Operation::new("convert").attribute("target_type", F64);
        let converted = single(convert, &[("x", input.shape().clone())])?
            .compile(Target::Ref)?
            .eval([("x", &input)])?;
        for (ours, theirs) in input
            .to_f64_vec()?
            .into_iter()
            .zip(converted[0].to_vec::<f64>()?)
        {
            // MIGraphX turns an infinity into the largest finite value.
            let same = ours == theirs
                || ours.is_infinite() && theirs / ours.signum() >= 57344.
                || ours.is_nan() && theirs.is_nan();
            assert!(same, "{data_type}: {ours} is not {theirs}");
        }
    }
    Ok(())
}

fn half_types_compute() -> Outcome {
    let square = |x: Argument| {
        let program = single("mul", &[("a", x.shape().clone()), ("b", x.shape().clone())])?;
        program
            .compile(Target::Ref)?
            .eval([("a", &x), ("b", &x)])
            .map(|mut results| results.remove(0))
    };
    assert_eq!(
        square(vector(&[f16::from_f32(1.5)]))?.as_slice::<f16>()?,
        [f16::from_f32(2.25)]
    );
    assert_eq!(
        square(vector(&[bf16::from_f32(1.5)]))?.as_slice::<bf16>()?,
        [bf16::from_f32(2.25)]
    );
    Ok(())
}
