//! Element types.

use hip::half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use rocblas_sys::rocblas_datatype;

use crate::routines::Routines;

binding::data_types! {
    #[doc(alias = "rocblas_datatype")]
    pub enum DataType: rocblas_datatype {
        F16: f16 = rocblas_datatype_f16_r,
        BF16: bf16 = rocblas_datatype_bf16_r,
        F32: f32 = rocblas_datatype_f32_r,
        F64: f64 = rocblas_datatype_f64_r,
        Complex32: Complex32 = rocblas_datatype_f32_c,
        Complex64: Complex64 = rocblas_datatype_f64_c,
        I8: i8 = rocblas_datatype_i8_r,
        I32: i32 = rocblas_datatype_i32_r,
    }
}

impl DataType {
    /// Whether the elements are complex numbers.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex32 | Self::Complex64)
    }
}

/// The element type of a product of matrices of `Input`.
///
/// | Input | Product | Sums, `alpha` and `beta` |
/// |---|---|---|
/// | `f16` | `f16` or `f32` | `f32` |
/// | `bf16` | `bf16` or `f32` | `f32` |
/// | `i8` | `i32` | `i32` |
/// | any [`Scalar`] | the same | the same |
pub trait ProductOf<Input: Element>: Element {
    /// The type in which products are summed, and that of `alpha` and `beta`.
    type Compute: Element;
    /// The `beta` that ignores what the output held.
    const ZERO: Self::Compute;
    /// The `alpha` that scales nothing, or the `beta` that adds to the output.
    const ONE: Self::Compute;
}

/// `f32`, `f64` or a complex number of either: the types that every operation takes.
pub trait Scalar: ProductOf<Self, Compute = Self> + Routines {
    /// The type of its parts, and of its norms.
    type Real: Scalar;
}

macro_rules! scalars {
    ($($scalar:ty: $real:ty),+) => {$(
        impl Scalar for $scalar {
            type Real = $real;
        }
    )+};
}

scalars!(f32: f32, f64: f64, Complex32: f32, Complex64: f64);

macro_rules! products {
    ($($input:ty => $output:ty, $compute:ty = $zero:expr, $one:expr;)+) => {$(
        impl ProductOf<$input> for $output {
            type Compute = $compute;
            const ZERO: $compute = $zero;
            const ONE: $compute = $one;
        }
    )+};
}

products! {
    f16 => f16, f32 = 0.0, 1.0;
    f16 => f32, f32 = 0.0, 1.0;
    bf16 => bf16, f32 = 0.0, 1.0;
    bf16 => f32, f32 = 0.0, 1.0;
    i8 => i32, i32 = 0, 1;
    f32 => f32, f32 = 0.0, 1.0;
    f64 => f64, f64 = 0.0, 1.0;
    Complex32 => Complex32, Complex32 = Complex32::ZERO, Complex32::ONE;
    Complex64 => Complex64, Complex64 = Complex64::ZERO, Complex64::ONE;
}
