//! Matrix products.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    // Scaled down from [1, 2, 1280] by [1, 1280, 320].
    suite.typed("test_gemm", &[F32, F16], |mm, t| {
        dot(mm, t, &[1, 2, 128], &[1, 128, 32])
    });
    suite.typed("test_gemm_ex", &[F32, BF16], |mm, t| {
        dot(mm, t, &[1, 1, 4, 5], &[1, 1, 5, 3])
    });
    suite.typed("test_gemm_multi_dim_2", &[F32], |mm, t| {
        dot(mm, t, &[2, 2, 3], &[2, 3, 4])
    });
    suite.typed("test_gemm_multi_dim_2_3", &[F32], |mm, t| {
        dot(mm, t, &[2, 3, 2, 3], &[2, 3, 3, 2])
    });
    suite.typed("test_gemm_2args_mm_1", &[F32], |mm, t| {
        broadcast_right(mm, t, &[1, 3, 4])
    });
    suite.typed("test_gemm_2args_mm_2", &[F32], |mm, t| {
        broadcast_right(mm, t, &[3, 4])
    });
    suite.typed("test_gemm_2args_mv", &[F32], matrix_vector);
    suite.typed("test_gemm_2args_bmv", &[F32], batched_matrix_vector);
    suite.typed("test_gemm_2args_vm", &[F32], vector_matrix);
    suite.typed("test_gemm_transposea", &[F32], transpose_a);
    suite.typed("test_gemm_transposeb", &[F32], transpose_b);
    suite.typed("test_gemm_transposeab", &[F32], transpose_ab);
    suite.typed("test_gemm_multi_transpose", &[F32], multi_transpose);
    suite.typed("test_gemm_multibroadcast", &[F32], multibroadcast);
    suite.typed("test_gemm_literal", &[F32], literal);
    suite.typed("test_add_dot", &[F32], add_dot);
    suite.typed("test_dot_add_dot", &[F16], dot_add_dot);
    suite.add("test_convert<i8,f32>", convert);
    suite.add("test_quant_dot_3args_1<i8,i32>", quant_dot_3args_1);
}

fn dot<'p>(mm: Module<'p>, t: DataType, a: &[usize], b: &[usize]) -> Built<'p> {
    mm.add_instruction("dot", &[mm.parameter("a", t, a)?, mm.parameter("b", t, b)?])
}

fn broadcast_right<'p>(mm: Module<'p>, t: DataType, lens: &[usize]) -> Built<'p> {
    let a = mm.parameter("1", t, &[2, 2, 3])?;
    let b = mm.broadcast(mm.parameter("2", t, lens)?, &[2, 3, 4])?;
    mm.add_instruction("dot", &[a, b])
}

fn matrix_vector(mm: Module<'_>, t: DataType) -> Built<'_> {
    let matrix = mm.parameter("1", t, &[3, 5])?;
    let column =
        mm.add_instruction(op!("unsqueeze", axes = [1]), &[mm.parameter("2", t, &[5])?])?;
    mm.add_instruction("dot", &[matrix, column])
}

fn batched_matrix_vector(mm: Module<'_>, t: DataType) -> Built<'_> {
    let matrices = mm.parameter("1", t, &[2, 3, 3, 5])?;
    let column =
        mm.add_instruction(op!("unsqueeze", axes = [1]), &[mm.parameter("2", t, &[5])?])?;
    mm.add_instruction("dot", &[matrices, mm.broadcast(column, &[2, 3, 5, 1])?])
}

fn vector_matrix(mm: Module<'_>, t: DataType) -> Built<'_> {
    let row = mm.add_instruction(op!("unsqueeze", axes = [0]), &[mm.parameter("1", t, &[5])?])?;
    let product = mm.add_instruction("dot", &[row, mm.parameter("2", t, &[5, 4])?])?;
    mm.add_instruction(op!("squeeze", axes = [0]), &[product])
}

fn transpose_a(mm: Module<'_>, t: DataType) -> Built<'_> {
    let a = mm.transpose(mm.parameter("a", t, &[5, 4])?, &[1, 0])?;
    mm.add_instruction("dot", &[a, mm.parameter("b", t, &[5, 3])?])
}

fn transpose_b(mm: Module<'_>, t: DataType) -> Built<'_> {
    let a = mm.parameter("a", t, &[4, 5])?;
    let b = mm.transpose(mm.parameter("b", t, &[3, 5])?, &[1, 0])?;
    mm.add_instruction("dot", &[a, b])
}

fn transpose_ab(mm: Module<'_>, t: DataType) -> Built<'_> {
    let a = mm.transpose(mm.parameter("a", t, &[5, 4])?, &[1, 0])?;
    let b = mm.transpose(mm.parameter("b", t, &[3, 5])?, &[1, 0])?;
    mm.add_instruction("dot", &[a, b])
}

fn multi_transpose(mm: Module<'_>, t: DataType) -> Built<'_> {
    let a = mm.parameter("1", t, &[2, 2, 3])?;
    let b = mm.transpose(mm.parameter("2", t, &[3, 2, 4])?, &[1, 0, 2])?;
    mm.add_instruction("dot", &[a, b])
}

fn multibroadcast(mm: Module<'_>, t: DataType) -> Built<'_> {
    let a = mm.parameter("a", t, &[2, 2, 1025])?;
    let b = mm.broadcast(mm.parameter("b", t, &[2, 1, 2])?, &[2, 1025, 2])?;
    mm.add_instruction("dot", &[a, b])
}

fn literal(mm: Module<'_>, t: DataType) -> Built<'_> {
    let a = mm.generated_literal(t, &[2, 4], 0)?;
    mm.add_instruction("dot", &[a, mm.parameter("b", t, &[4, 4])?])
}

/// Scaled down from [256, 256].
fn add_dot(mm: Module<'_>, t: DataType) -> Built<'_> {
    let [x, y, z] = ["x", "y", "z"].map(|name| mm.parameter(name, t, &[32, 32]));
    let sum = mm.add_instruction("add", &[x?, y?])?;
    mm.add_instruction("dot", &[sum, z?])
}

/// Scaled down from [256, 256].
fn dot_add_dot(mm: Module<'_>, t: DataType) -> Built<'_> {
    let product = dot(mm, t, &[32, 32], &[32, 32])?;
    let sum = mm.add_instruction("add", &[product, mm.parameter("c", t, &[32, 32])?])?;
    mm.add_instruction("dot", &[sum, mm.parameter("d", t, &[32, 32])?])
}

fn convert(mm: Module<'_>) -> Built<'_> {
    let a = mm.convert(mm.parameter("a", I8, &[8, 24])?, F32)?;
    let b = mm.convert(mm.parameter("b", I8, &[24, 6])?, F32)?;
    mm.add_instruction("dot", &[a, b])
}

fn quant_dot_3args_1(mm: Module<'_>) -> Built<'_> {
    let a = mm.parameter("a", I8, &[2, 8])?;
    let b = mm.parameter("b", I8, &[8, 7])?;
    let product = mm.add_instruction("quant_dot", &[a, b])?;
    mm.add_instruction("add", &[product, mm.parameter("c", I32, &[2, 7])?])
}
