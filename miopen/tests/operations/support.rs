//! Moves arrays to the device and compares what comes back.

use std::fmt::Debug;

use hip::{Device, Stream};
use miopen::{
    Element, ErrorKind, Handle, Layout, Result, Tensor, TensorDescriptor, TensorView, bf16, f16,
};
use testkit::{Trial, cases};

use crate::reference::{Array, indices};

pub(crate) trait Number: Element + Into<f64> {
    /// The error allowed, as a share of the largest expected magnitude.
    const TOLERANCE: f64;

    fn nearest(value: f64) -> Self;
}

macro_rules! numbers {
    ($($number:ty: $tolerance:literal, $nearest:expr;)*) => {$(
        impl Number for $number {
            const TOLERANCE: f64 = $tolerance;

            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )*};
}

numbers! {
    f64: 1e-12, |value| value;
    f32: 2e-5, |value| value as f32;
    f16: 5e-3, f16::from_f64;
    bf16: 3e-2, bf16::from_f64;
    i32: 0.0, |value| value as i32;
    i8: 0.0, |value| value as i8;
}

pub(crate) fn describe<T: Element>(dims: &[usize]) -> TensorDescriptor {
    TensorDescriptor::new(T::DATA_TYPE, dims).unwrap()
}

pub(crate) struct Gpu {
    pub(crate) stream: Stream,
    pub(crate) handle: Handle,
}

impl Gpu {
    pub(crate) fn new() -> Self {
        let stream = Stream::new(Device::new(0).unwrap()).unwrap();
        Self {
            handle: Handle::new(&stream).unwrap(),
            stream,
        }
    }

    pub(crate) fn put<T: Number>(&self, array: &Array) -> Tensor<T> {
        self.put_in(array, Layout::ChannelsFirst)
    }

    pub(crate) fn put_in<T: Number>(&self, array: &Array, layout: Layout) -> Tensor<T> {
        self.put_as(
            array,
            &TensorDescriptor::with_layout(T::DATA_TYPE, &array.dims, layout).unwrap(),
        )
    }

    /// Gaps hold NaN, or 0 in an integer type.
    pub(crate) fn put_as<T: Number>(
        &self,
        array: &Array,
        descriptor: &TensorDescriptor,
    ) -> Tensor<T> {
        let mut stored = vec![T::nearest(f64::NAN); descriptor.extent()];
        for (index, &value) in indices(&array.dims).zip(&array.values) {
            let offset: usize = index
                .iter()
                .zip(descriptor.strides())
                .map(|(i, s)| i * s)
                .sum();
            stored[offset] = T::nearest(value);
        }
        Tensor::new(*descriptor, self.stream.upload(&stored).unwrap()).unwrap()
    }

    /// An output full of NaN, so that an element that is not written, or is blended, shows.
    pub(crate) fn blank<T: Number>(&self, descriptor: &TensorDescriptor) -> Tensor<T> {
        self.put_as(
            &Array::from_fn(descriptor.lengths(), |_| f64::NAN),
            descriptor,
        )
    }

    pub(crate) fn get<T: Number>(&self, tensor: &Tensor<T>) -> Array {
        let values = tensor
            .to_vec(&self.stream)
            .unwrap()
            .into_iter()
            .map(Into::into)
            .collect();
        Array {
            dims: tensor.descriptor().lengths().to_vec(),
            values,
        }
    }

    #[track_caller]
    pub(crate) fn expect<T: Number>(&self, what: impl Debug, tensor: &Tensor<T>, expected: &Array) {
        let actual = self.get(tensor);
        assert!(
            is_close(&actual, expected, T::TOLERANCE),
            "{what:?} in {}:\n  got {actual:?}\n  not {expected:?}",
            T::DATA_TYPE
        );
    }

    /// Makes each operand short in turn, and checks that neither way of passing it works: under
    /// the right descriptor, or under a smaller one that fits it.
    #[track_caller]
    pub(crate) fn refuses_short<const N: usize>(
        &self,
        dims: [&[usize]; N],
        mut operation: impl FnMut(&mut [Tensor<f32>; N]) -> Result<()>,
    ) {
        for short in 0..N {
            let mut shortened = dims[short].to_vec();
            shortened[0] -= 1;
            let mut tensors = std::array::from_fn(|n| {
                Tensor::zeros(&self.stream, if n == short { &shortened } else { dims[n] }).unwrap()
            });
            let (small, full) = (tensors[short].view(), describe::<f32>(dims[short]));
            refused(
                TensorView::new(full, small.data()),
                ErrorKind::BufferTooSmall,
                &[&full.to_string()],
            );
            let error = operation(&mut tensors).expect_err(&format!("operand {short} was short"));
            assert_eq!(
                error.kind(),
                ErrorKind::ShapeMismatch,
                "operand {short}: {error}"
            );
            assert_eq!(error.function(), None, "operand {short} reached MIOpen");
        }
    }
}

fn is_close(actual: &Array, expected: &Array, tolerance: f64) -> bool {
    let allowed = tolerance
        * expected
            .values
            .iter()
            .fold(0.0, |largest, v| v.abs().max(largest));
    actual.dims == expected.dims
        && actual
            .values
            .iter()
            .zip(&expected.values)
            .all(|(a, e)| (a - e).abs() <= allowed)
}

/// Checks an error's kind, and that its message has each of `words`.
#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.expect_err("the call should have been refused");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "{word:?} is not in: {error}"
        );
    }
}

pub(crate) fn cases() -> Vec<Trial> {
    cases!["support" => the_comparison_rejects_wrong_arrays]
}

fn the_comparison_rejects_wrong_arrays() {
    let right = Array::random(&[2, 3], 1);
    assert!(is_close(&right.map(|v| v + 1e-6), &right, f32::TOLERANCE));
    assert!(!is_close(&right.map(|v| v + 1e-4), &right, f32::TOLERANCE));
    assert!(!is_close(&right.map(|_| f64::NAN), &right, f32::TOLERANCE));
    assert!(!is_close(
        &Array::random(&[3, 2], 1),
        &right,
        f32::TOLERANCE
    ));
}
