//! Matrices on the host, beside their copies on the device.

use std::cell::RefCell;

use rocblas::hip::{Device, DeviceBuffer, Stream};
use rocblas::{
    Complex32, Complex64, Element, Handle, Layout, Matrix, MatrixMut, Result, Vector, VectorMut,
    bf16, f16,
};
use testkit::Rng;

/// The type of every reference value.
pub(crate) type Z = Complex64;

pub(crate) const fn z(re: f64, im: f64) -> Z {
    Z::new(re, im)
}

pub(crate) trait Number: Element {
    /// The relative error of one rounding.
    const EPSILON: f64;
    /// Rounds, and drops the imaginary part if the type has none.
    fn narrow(value: Z) -> Self;
    fn widen(self) -> Z;
}

macro_rules! numbers {
    ($($type:ty: $epsilon:expr, $narrow:expr, $widen:expr;)+) => {$(
        impl Number for $type {
            const EPSILON: f64 = $epsilon;
            fn narrow(value: Z) -> Self { ($narrow as fn(Z) -> Self)(value) }
            fn widen(self) -> Z { ($widen as fn(Self) -> Z)(self) }
        }
    )+};
}

numbers! {
    f16: 1e-3, |v| f16::from_f64(v.re), |v| v.to_f64().into();
    bf16: 8e-3, |v| bf16::from_f64(v.re), |v| v.to_f64().into();
    f32: 1.2e-7, |v| v.re as f32, |v| f64::from(v).into();
    f64: 2.3e-16, |v| v.re, |v| v.into();
    Complex32: 1.2e-7, |v| Complex32::new(v.re as f32, v.im as f32), |v| z(v.re.into(), v.im.into());
    Complex64: 2.3e-16, |v| v, |v| v;
    i8: 0.0, |v| v.re as i8, |v| f64::from(v).into();
    i32: 0.0, |v| v.re as i32, |v| f64::from(v).into();
}

/// What a sum in `f32` may be off by, for each unit of its terms' magnitude.
pub(crate) const SUM_ERROR: f64 = 32.0 * 1.2e-7;

/// Whether `actual` is `expected`, a sum of terms whose magnitudes add up to `magnitude`.
pub(crate) fn is_close<T: Number>(actual: T, expected: Z, magnitude: f64) -> bool {
    // The 16-bit types sum in `f32`, and round once.
    let tolerance = T::EPSILON * expected.norm() + (32.0 * T::EPSILON).min(SUM_ERROR) * magnitude;
    let smallest_f16 = if T::EPSILON > 1e-4 { 6e-8 } else { 0.0 };
    (actual.widen() - expected).norm() <= tolerance + smallest_f16
}

/// BLAS's `N`, `T` and `C`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    N,
    T,
    C,
}

/// A view of `rows` × `columns`, which is `op` of what is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) op: Op,
    pub(crate) row_major: bool,
    pub(crate) stride: usize,
    pub(crate) count: usize,
    pub(crate) batch_stride: usize,
    pub(crate) offset: usize,
}

impl Place {
    /// A column-major matrix. As in rocBLAS's tests, a `stride` of 0 is the least that will do.
    pub(crate) fn blas(op: Op, rows: usize, columns: usize, stride: usize) -> Self {
        let least = if op == Op::N { rows } else { columns };
        let stride = if stride == 0 { least } else { stride };
        Self {
            rows,
            columns,
            op,
            row_major: false,
            stride,
            count: 1,
            batch_stride: 0,
            offset: 0,
        }
    }

    pub(crate) fn vector(len: usize, stride: usize) -> Self {
        Self {
            row_major: true,
            ..Self::blas(Op::N, len, 1, stride)
        }
    }

    pub(crate) fn batch(self, count: usize, batch_stride: usize) -> Self {
        Self {
            count,
            batch_stride,
            ..self
        }
    }

    /// The number of stored rows or columns, in the major order, and the length of each.
    pub(crate) fn lines(self) -> (usize, usize) {
        match self.row_major == (self.op == Op::N) {
            true => (self.rows, self.columns),
            false => (self.columns, self.rows),
        }
    }

    fn index(self, matrix: usize, row: usize, column: usize) -> usize {
        let (line, within) = if self.row_major == (self.op == Op::N) {
            (row, column)
        } else {
            (column, row)
        };
        self.offset + matrix % self.count * self.batch_stride + line * self.stride + within
    }

    fn elements(self) -> impl Iterator<Item = [usize; 3]> {
        let rows =
            (0..self.count).flat_map(move |matrix| (0..self.rows).map(move |row| (matrix, row)));
        rows.flat_map(move |(matrix, row)| {
            (0..self.columns).map(move |column| [matrix, row, column])
        })
    }

    pub(crate) fn layout(self) -> Layout {
        let (lines, width) = self.lines();
        let layout = match self.row_major {
            true => Layout::row_major(lines, width),
            false => Layout::column_major(width, lines),
        };
        layout
            .stride(self.stride)
            .batch(self.count)
            .batch_stride(self.batch_stride)
    }
}

/// A handle, and the source of a case's values.
pub(crate) struct Rig {
    pub(crate) blas: Handle,
    /// Whether each operation is captured, and replayed on another stream.
    pub(crate) replay_on: Option<Stream>,
    rng: RefCell<Rng>,
}

impl Rig {
    pub(crate) fn new() -> Result<Self> {
        Self::on(Device::new(0)?)
    }

    pub(crate) fn on(device: Device) -> Result<Self> {
        let blas = Handle::new(&Stream::new(device)?)?;
        Ok(Self {
            blas,
            replay_on: None,
            rng: Rng::new(1).into(),
        })
    }

    pub(crate) fn capturing() -> Result<Self> {
        let replay_on = Some(Stream::new(Device::new(0)?)?);
        Ok(Self {
            replay_on,
            ..Self::new()?
        })
    }

    pub(crate) fn stream(&self) -> &Stream {
        self.blas.stream()
    }

    pub(crate) fn perform(&self, operation: impl FnOnce(&Handle) -> Result<()>) -> Result<()> {
        let Some(other) = &self.replay_on else {
            return operation(&self.blas);
        };
        let capture = self.stream().begin_capture()?;
        operation(&self.blas)?;
        Ok(capture.finish()?.instantiate()?.launch(other)?)
    }

    /// Random values, or NaN throughout if the operation must not read them.
    pub(crate) fn data<T: Number>(&self, place: Place, is_read: bool) -> Result<Data<T>> {
        self.data_with(place, |_, _, value| if is_read { value } else { NAN })
    }

    /// `shape` gets the row, the column and a random value.
    pub(crate) fn data_with<T: Number>(
        &self,
        place: Place,
        shape: impl Fn(usize, usize, Z) -> Z,
    ) -> Result<Data<T>> {
        let (mut rng, scale) = (
            self.rng.borrow_mut(),
            if T::EPSILON == 0.0 { 100.0 } else { 1.0 },
        );
        let indexes = place
            .elements()
            .map(|[matrix, row, column]| place.index(matrix, row, column));
        // The buffer ends with the last element, and between the elements lies NaN.
        let mut host = vec![T::narrow(NAN); indexes.max().map_or(place.offset, |last| last + 1)];
        for [matrix, row, column] in place.elements() {
            let value = z(rng.signed_unit().into(), rng.signed_unit().into()) * scale;
            host[place.index(matrix, row, column)] = T::narrow(shape(row, column, value));
        }
        let device = self.stream().upload(&host)?;
        Ok(Data {
            place,
            host,
            device,
        })
    }
}

pub(crate) const NAN: Z = z(f64::NAN, f64::NAN);

/// A matrix or vector on the device, and its first values.
pub(crate) struct Data<T: Number> {
    pub(crate) place: Place,
    host: Vec<T>,
    device: DeviceBuffer<T>,
}

impl<T: Number> Data<T> {
    /// An element as it was at first. A single matrix stands for each of a batch.
    pub(crate) fn at(&self, matrix: usize, row: usize, column: usize) -> Z {
        let value = self.host[self.place.index(matrix, row, column)].widen();
        if self.place.op == Op::C {
            value.conj()
        } else {
            value
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Z> + '_ {
        self.place
            .elements()
            .map(|[matrix, row, column]| self.at(matrix, row, column))
    }

    pub(crate) fn matrix(&self) -> Result<Matrix<'_, T>> {
        let stored = Matrix::new(self.device.slice(self.place.offset..)?, self.place.layout())?;
        Ok(match self.place.op {
            Op::N => stored,
            Op::T => stored.t(),
            Op::C => stored.adjoint(),
        })
    }

    pub(crate) fn matrix_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        let stored = MatrixMut::new(
            self.device.slice_mut(self.place.offset..)?,
            self.place.layout(),
        )?;
        Ok(if self.place.op == Op::N {
            stored
        } else {
            stored.t()
        })
    }

    pub(crate) fn vector(&self) -> Result<Vector<'_, T>> {
        Vector::strided(
            self.device.slice(self.place.offset..)?,
            self.place.rows,
            self.place.stride,
        )
    }

    pub(crate) fn vector_mut(&mut self) -> Result<VectorMut<'_, T>> {
        VectorMut::strided(
            self.device.slice_mut(self.place.offset..)?,
            self.place.rows,
            self.place.stride,
        )
    }

    /// The first element that is not what `expected` gives, a value and the magnitude of its terms.
    /// Where it gives `None`, and between the elements, no bit may have changed.
    pub(crate) fn first_difference(
        &self,
        rig: &Rig,
        expected: impl Fn(usize, usize, usize) -> Option<(Z, f64)>,
    ) -> Result<Option<String>> {
        let mut actual = rig.stream().download(&self.device)?;
        for [matrix, row, column] in self.place.elements() {
            let index = self.place.index(matrix, row, column);
            if let Some((value, magnitude)) = expected(matrix, row, column) {
                if !is_close(actual[index], value, magnitude) {
                    return Ok(Some(format!(
                        "[{matrix}][{row}, {column}] is {:?}, not {value}",
                        actual[index]
                    )));
                }
                actual[index] = self.host[index];
            }
        }
        let bytes = rocblas::hip::bytemuck::cast_slice::<T, u8>;
        Ok((bytes(&actual) != bytes(&self.host))
            .then(|| "memory outside the result has changed".to_owned()))
    }
}
