use miopen::{Dropout, ErrorKind, Reserve, Result, bf16, f16};
use testkit::{Trial, cases};

use crate::reference::Array;
use crate::support::{Gpu, Number, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["dropout" => the_seed_decides_the_mask, half, cases_without_a_kernel, short_buffers]
}

/// Checks both passes against the mask that `y` shows, and returns that mask.
fn check<T: Number>(gpu: &Gpu, rate: f32, seed: u64) -> Result<Vec<bool>> {
    let (x, dy) = (Array::random(&[3, 111], 1), Array::random(&[3, 111], 2));
    let (dropout, input, mut reserve) = (Dropout::new(rate), gpu.put::<T>(&x), Reserve::new());
    let (mut y, mut dx) = (
        gpu.blank::<T>(input.descriptor()),
        gpu.blank::<T>(input.descriptor()),
    );
    dropout.forward_training(&gpu.handle, seed, &input, &mut y, &mut reserve)?;
    dropout.backward(&gpu.handle, &gpu.put::<T>(&dy), &mut dx, &reserve)?;

    let factors = gpu.get(&y).map(|y| {
        if y == 0.0 {
            0.0
        } else {
            1.0 / (1.0 - f64::from(rate))
        }
    });
    let masked =
        |array: &Array| Array::from_fn(&array.dims, |index| array.at(index) * factors.at(index));
    gpu.expect("y", &y, &masked(&x));
    gpu.expect("dx", &dx, &masked(&dy));
    Ok(factors.values.iter().map(|&factor| factor > 0.0).collect())
}

fn dropped(mask: &[bool]) -> usize {
    mask.iter().filter(|&&kept| !kept).count()
}

fn the_seed_decides_the_mask() -> Result<()> {
    let gpu = Gpu::new();
    let mask = check::<f32>(&gpu, 0.25, 7)?;
    // 83 are expected, with a standard deviation of 8.
    assert!(
        (50..116).contains(&dropped(&mask)),
        "{} of 333 were dropped",
        dropped(&mask)
    );
    assert_ne!(check::<f32>(&gpu, 0.25, 8)?, mask);
    assert_eq!(check::<f32>(&gpu, 0.25, 7)?, mask);
    assert_eq!(dropped(&check::<f32>(&gpu, 0.0, 7)?), 0);
    assert_eq!(dropped(&check::<f32>(&gpu, 1.0, 7)?), 333);
    Ok(())
}

fn half() -> Result<()> {
    assert!((120..213).contains(&dropped(&check::<f16>(&Gpu::new(), 0.5, 1)?)));
    Ok(())
}

fn cases_without_a_kernel() {
    let gpu = Gpu::new();
    refused(
        check::<bf16>(&gpu, 0.5, 1),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        check::<f32>(&gpu, f32::NAN, 1),
        ErrorKind::InvalidValue,
        &["rate"],
    );
}

fn short_buffers() {
    let (gpu, dropout, mut reserve) = (Gpu::new(), Dropout::new(0.5), Reserve::new());
    gpu.refuses_short([&[4]; 2], |[x, y]| {
        dropout.forward_training(&gpu.handle, 1, &*x, y, &mut reserve)
    });
    gpu.refuses_short([&[4]; 2], |[dy, dx]| {
        dropout.backward(&gpu.handle, &*dy, dx, &reserve)
    });
}
