//! Work on several streams gives what it would give in the order of the calls.

use rocblas::hip::{Device, DeviceBuffer, Stream};
use rocblas::{Handle, Matrix, MatrixMut, Result};
use testkit::{Rng, Trial, case, softgpu};

const SIZE: usize = 4;
const LEN: usize = SIZE * SIZE;

/// Runs a seeded program of products, sums and dot products, directly and through graphs.
fn random_program(seed: u64) -> Result<()> {
    let (device, mut rng) = (Device::new(0)?, Rng::new(seed));
    let handles = [
        Handle::new(&Stream::new(device)?)?,
        Handle::new(&Stream::new(device)?)?,
    ];
    let mut model: Vec<Vec<f64>> = (0..4)
        .map(|_| (0..LEN).map(|_| rng.signed_unit().into()).collect())
        .collect();
    let buffers = model
        .iter()
        .map(|values| handles[0].stream().upload(values));
    let mut buffers: Vec<DeviceBuffer<f64>> = buffers.collect::<Result<_, _>>()?;

    for _ in 0..60 {
        let (blas, first, turn) = (rng.pick(&handles), rng.below(4), *rng.pick(&[1, 3]));
        let indexes = [0, 1, 2].map(|step| (first + step * turn) % 4);
        let [a, b, c] = buffers.get_disjoint_mut(indexes).unwrap();
        let [on_a, on_b, on_c] = model.get_disjoint_mut(indexes).unwrap();
        let capture = (rng.below(4) == 0)
            .then(|| blas.stream().begin_capture())
            .transpose()?;
        match rng.below(3) {
            0 => {
                let [a, b] = [&*a, &*b].map(|buffer| Matrix::row_major(buffer, SIZE, SIZE));
                blas.gemm(0.25, a?, b?, 0.75, MatrixMut::row_major(c, SIZE, SIZE)?)?;
                for (index, value) in on_c.iter_mut().enumerate() {
                    let terms = (0..SIZE)
                        .map(|k| on_a[index / SIZE * SIZE + k] * on_b[k * SIZE + index % SIZE]);
                    *value = 0.25 * terms.sum::<f64>() + 0.75 * *value;
                }
            }
            1 => {
                blas.axpy(-0.25, &*a, c)?;
                on_c.iter_mut().zip(on_a).for_each(|(c, a)| *c -= 0.25 * *a);
            }
            _ => {
                let at = rng.below(LEN);
                blas.dot_into(a.slice(..2)?, b.slice(..2)?, c.slice_mut(at..=at)?)?;
                on_c[at] = on_a[0] * on_b[0] + on_a[1] * on_b[1];
            }
        }
        if let Some(capture) = capture {
            capture
                .finish()?
                .instantiate()?
                .launch(rng.pick(&handles).stream())?;
        }
    }
    for (buffer, expected) in buffers.iter().zip(&model) {
        let actual = handles[1].stream().download(buffer)?;
        let agree = |(actual, expected): (&f64, &f64)| {
            (actual - expected).abs() <= 1e-9 * (1.0 + expected.abs())
        };
        assert!(
            actual.iter().zip(expected).all(agree),
            "{actual:?} is not {expected:?}"
        );
    }
    Ok(())
}

/// The second and later products take the path that makes no new record.
fn repeated_products_are_waited_for() {
    testkit::isolated(&softgpu::delayed("4"), || {
        let run = || -> Result<()> {
            let (stream, other) = (Stream::new(Device::new(0)?)?, Stream::new(Device::new(0)?)?);
            let (blas, mut a, mut c) = (
                Handle::new(&stream)?,
                stream.upload(&[1.0f32])?,
                stream.zeros::<f32>(1)?,
            );
            let mut expected = 0.0;
            for value in [2.0, 3.0, 4.0] {
                other.fill(&mut a, value)?;
                let a = Matrix::row_major(&a, 1, 1)?;
                (0..5).try_for_each(|_| {
                    blas.gemm(1.0, a, a, 1.0, MatrixMut::row_major(&mut c, 1, 1)?)
                })?;
                expected += 5.0 * value * value;
                assert_eq!(other.download(&c)?, [expected]);
            }
            Ok(())
        };
        run().unwrap();
    });
}

fn a_graph_outlives_its_handle_and_stream() {
    testkit::isolated(&softgpu::delayed("1"), || {
        let run = || -> Result<Vec<f32>> {
            let (stream, other) = (Stream::new(Device::new(0)?)?, Stream::new(Device::new(0)?)?);
            let (blas, ones, mut sum) = (
                Handle::new(&stream)?,
                stream.upload(&[1.0f32; 50_000])?,
                stream.zeros(2)?,
            );
            blas.asum_into(&ones, sum.slice_mut(..1)?)?;
            let capture = stream.begin_capture()?;
            blas.asum_into(&ones, sum.slice_mut(1..)?)?;
            drop(blas);
            let mut graph = capture.finish()?.instantiate()?;
            drop((stream, ones));
            graph.launch(&other)?;
            Ok(other.download(&sum)?)
        };
        assert_eq!(run().unwrap(), [50_000.0; 2]);
    });
}

pub(crate) fn cases() -> Vec<Trial> {
    let programs = (1..=3).map(|seed| {
        case(
            format!("ordering::two_streams_match_a_sequential_model_{seed}"),
            move || {
                testkit::isolated(&softgpu::delayed(&seed.to_string()), || {
                    random_program(seed).unwrap()
                });
            },
        )
    });
    programs
        .chain(testkit::cases!["ordering" => repeated_products_are_waited_for, a_graph_outlives_its_handle_and_stream])
        .collect()
}
