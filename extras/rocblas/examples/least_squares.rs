//! Fits a line to points by gradient descent. One step is captured, and then replayed.

use rocblas::hip::{Device, Stream};
use rocblas::{Handle, Matrix};

fn main() -> rocblas::Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let blas = Handle::new(&stream)?;

    let xs = [-2.0f32, -1.0, 0.0, 1.0, 2.0];
    let rows = stream.upload(xs.map(|x| [x, 1.0]).as_flattened())?;
    let targets = stream.upload(&xs.map(|x| 3.0 * x - 0.5))?;
    let (mut weights, mut errors) = (stream.zeros(2)?, stream.zeros(xs.len())?);
    let a = Matrix::row_major(&rows, xs.len(), 2)?;

    let capture = stream.begin_capture()?;
    blas.copy(&targets, &mut errors)?;
    blas.gemv(1.0, a, &weights, -1.0, &mut errors)?;
    blas.gemv(-0.125, a.t(), &errors, 1.0, &mut weights)?;
    let mut step = capture.finish()?.instantiate()?;
    (0..20).try_for_each(|_| step.launch(&stream))?;

    let (line, error) = (stream.download(&weights)?, blas.nrm2(&errors)?);
    println!(
        "y = {:.3} x {:+.3}, with an error of {error:.1e}",
        line[0], line[1]
    );
    assert!(error < 1e-4);
    Ok(())
}
