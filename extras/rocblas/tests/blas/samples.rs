//! rocBLAS's clients/samples, each under its file's name.

use rocblas::hip::{Device, Stream};
use rocblas::{Handle, Layout, Matrix, MatrixMut, Result};
use testkit::{Rng, Trial};

fn start() -> Result<(Stream, Handle)> {
    let stream = Stream::new(Device::new(0)?)?;
    Handle::new(&stream).map(|blas| (stream, blas))
}

/// The samples' `rand() % 17`.
fn small_integers(len: usize) -> Vec<f32> {
    let mut rng = Rng::new(len as u64);
    (0..len).map(|_| rng.below(17) as f32).collect()
}

fn example_sscal() -> Result<()> {
    let ((stream, blas), values) = (start()?, small_integers(10240));
    let mut x = stream.upload(&values)?;
    blas.scal(10.0, &mut x)?;
    assert!(
        stream
            .download(&x)?
            .into_iter()
            .eq(values.iter().map(|value| value * 10.0))
    );
    Ok(())
}

/// Four threads, each with a stream and a handle of its own.
fn example_openmp() -> Result<()> {
    let work = || {
        let ((stream, blas), values) = (start()?, small_integers(102_400));
        let (mut x, mut y) = (stream.upload(&values)?, stream.zeros(values.len())?);
        blas.scal(10.0, &mut x)?;
        blas.copy(&x, &mut y)?;
        assert!(
            stream
                .download(&y)?
                .into_iter()
                .eq(values.iter().map(|value| value * 10.0))
        );
        Ok(())
    };
    let threads = [(); 4].map(|()| std::thread::spawn(work));
    threads
        .into_iter()
        .try_for_each(|thread| thread.join().unwrap())
}

fn example_fortran_axpy() -> Result<()> {
    let ((stream, blas), n) = (start()?, 12000);
    let series = |term: &dyn Fn(f64) -> f64| Vec::from_iter((1..=n).map(|i| term(i.into())));
    let (x, mut y) = (
        stream.upload(&series(&|i| i))?,
        stream.upload(&series(&|i| 12000.0 - i))?,
    );
    blas.axpy(12.5, &x, &mut y)?;
    assert_eq!(stream.download(&y)?, series(&|i| 12.5 * i + 12000.0 - i));
    Ok(())
}

fn example_c_dgeam() -> Result<()> {
    let ((stream, blas), rows, columns) = (start()?, 267, 534);
    let (ones, mut c) = (
        stream.upload(&vec![1.0f64; rows * columns])?,
        stream.zeros(rows * columns)?,
    );
    let a = Matrix::column_major(&ones, rows, columns)?;
    blas.geam(
        1.0,
        a,
        2.0,
        a,
        MatrixMut::column_major(&mut c, rows, columns)?,
    )?;
    assert_eq!(stream.download(&c)?, vec![3.0; rows * columns]);
    Ok(())
}

fn example_sgemm_strided_batched() -> Result<()> {
    let ((stream, blas), [m, n, k], count) = (start()?, [127, 128, 129], 10);
    let [a, b, c] = [m * k, k * n, m * n].map(|len| small_integers(len * count));
    let batch = |rows, columns| Layout::column_major(rows, columns).batch(count);
    let (on_a, on_b, mut on_c) = (stream.upload(&a)?, stream.upload(&b)?, stream.upload(&c)?);
    let (left, right) = (
        Matrix::new(&on_a, batch(m, k))?,
        Matrix::new(&on_b, batch(n, k))?.t(),
    );
    blas.gemm(
        2.0,
        left,
        right,
        3.0,
        MatrixMut::new(&mut on_c, batch(m, n))?,
    )?;
    // Every 13th element reaches each row, column and matrix, and keeps the reference quick.
    for (index, actual) in stream.download(&on_c)?.into_iter().enumerate().step_by(13) {
        let (matrix, row, column) = (index / (m * n), index % m, index / m % n);
        let terms =
            (0..k).map(|i| a[(matrix * k + i) * m + row] * b[(matrix * k + i) * n + column]);
        assert_eq!(
            actual,
            2.0 * terms.sum::<f32>() + 3.0 * c[index],
            "element {index}"
        );
    }
    Ok(())
}

/// The graph is launched on another stream than it was captured on.
fn example_gemv_graph_capture() -> Result<()> {
    let ((stream, blas), m, n) = (start()?, 8192, 3);
    let (a, x) = (small_integers(m * n), small_integers(m));
    let (on_a, on_x, mut y) = (stream.upload(&a)?, stream.upload(&x)?, stream.zeros(n)?);
    let capture = stream.begin_capture()?;
    blas.gemv(
        1.0,
        Matrix::column_major(&on_a, m, n)?.t(),
        &on_x,
        0.0,
        &mut y,
    )?;
    let (mut graph, other) = (
        capture.finish()?.instantiate()?,
        Stream::new(stream.device())?,
    );
    (0..3).try_for_each(|_| graph.launch(&other))?;
    let expected = a
        .chunks(m)
        .map(|column| column.iter().zip(&x).map(|(a, x)| a * x).sum::<f32>());
    assert_eq!(stream.download(&y)?, Vec::from_iter(expected));
    Ok(())
}

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["samples" =>
        example_sscal,
        example_openmp,
        example_fortran_axpy,
        example_c_dgeam,
        example_sgemm_strided_batched,
        example_gemv_graph_capture,
    ]
}
