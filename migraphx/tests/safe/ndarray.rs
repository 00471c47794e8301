//! Conversions to and from ndarray.

use migraphx::ErrorKind::TypeMismatch;
use migraphx::{Argument, DataType, Shape, Target};
use ndarray::{Array2, array, s};
use testkit::Trial;

use crate::support::{Outcome, refused, shape, single};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["ndarray" => arrays_of_any_layout_run, dense_arrays_are_not_copied, arguments_view_as_arrays]
}

fn arrays_of_any_layout_run() -> Outcome {
    let mut program =
        single("neg", &[("x", shape(DataType::I32, &[2, 2]))])?.compile(Target::Ref)?;
    let (square, wide) = (
        array![[1, 2], [3, 4]],
        array![[1, 2, 3], [4, 5, 6], [7, 8, 9]],
    );
    for view in [
        square.view(),
        square.t(),
        square.slice(s![..;-1, ..]),
        wide.slice(s![1.., ..;2]),
    ] {
        let results = program.eval([("x", &view.try_into()?)])?;
        assert_eq!(results[0].to_array::<i32>()?, (-&view).into_dyn());
    }
    assert_eq!(
        Argument::try_from(wide.slice_move(s![1..2, ..]))?.to_vec::<i32>()?,
        [4, 5, 6]
    );
    assert_eq!(
        Argument::try_from(square.reversed_axes())?.to_vec::<i32>()?,
        [1, 3, 2, 4]
    );
    Ok(())
}

fn dense_arrays_are_not_copied() -> Outcome {
    let array = array![[1_f32, 2.], [3., 4.]];
    let address = array.as_ptr().cast();
    assert_eq!(Argument::try_from(&array)?.as_bytes().as_ptr(), address);
    assert_eq!(Argument::try_from(array.t())?.as_bytes().as_ptr(), address);
    assert_eq!(Argument::try_from(array)?.as_bytes().as_ptr(), address);
    Ok(())
}

fn arguments_view_as_arrays() -> Outcome {
    let rows = Argument::with_shape(
        &Shape::with_strides(DataType::I32, &[2, 2], &[0, 1])?,
        &[1, 2],
    )?;
    assert_eq!(rows.as_array::<i32>()?, array![[1, 2], [1, 2]].into_dyn());
    refused(rows.as_array::<f32>(), TypeMismatch, "not of type f32");
    assert_eq!(
        Argument::try_from(Array2::<f32>::zeros((0, 3)))?
            .as_array::<f32>()?
            .shape(),
        [0, 3]
    );
    Ok(())
}
