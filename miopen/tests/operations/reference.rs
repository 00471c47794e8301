//! Arrays on the host, for references in `f64`.

use testkit::Rng;

/// A row-major array.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) dims: Vec<usize>,
    pub(crate) values: Vec<f64>,
}

/// Every index of these dimensions, in row-major order.
pub(crate) fn indices(dims: &[usize]) -> impl Iterator<Item = Vec<usize>> + Clone {
    (0..dims.iter().product()).map(move |mut flat: usize| {
        let mut index = vec![0; dims.len()];
        for (position, dim) in index.iter_mut().zip(dims).rev() {
            (*position, flat) = (flat % dim, flat / dim);
        }
        index
    })
}

/// `index`, with another position along one axis.
pub(crate) fn moved(index: &[usize], axis: usize, position: usize) -> Vec<usize> {
    let mut index = index.to_vec();
    index[axis] = position;
    index
}

impl Array {
    pub(crate) fn from_fn(dims: &[usize], mut value: impl FnMut(&[usize]) -> f64) -> Self {
        Self {
            dims: dims.to_vec(),
            values: indices(dims).map(|index| value(&index)).collect(),
        }
    }

    /// Evenly spaced values between -1 and 1, shuffled. None is 0 and no two are equal, so kinks
    /// and ties do not upset a finite difference.
    pub(crate) fn random(dims: &[usize], seed: u64) -> Self {
        let len: usize = dims.iter().product();
        let mut values =
            Vec::from_iter((0..len).map(|i| (2.0 * i as f64 + 0.7) / len as f64 - 1.0));
        let mut rng = Rng::new(seed);
        (1..len).for_each(|i| values.swap(i, rng.below(i + 1)));
        Self {
            dims: dims.to_vec(),
            values,
        }
    }

    /// The element at `index`, broadcasting as NumPy does.
    pub(crate) fn at(&self, index: &[usize]) -> f64 {
        let own = &index[index.len() - self.dims.len()..];
        self.values[own
            .iter()
            .zip(&self.dims)
            .fold(0, |flat, (i, dim)| flat * dim + i % dim)]
    }

    pub(crate) fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self {
            dims: self.dims.clone(),
            values: self.values.iter().copied().map(f).collect(),
        }
    }

    pub(crate) fn dot(&self, other: &Self) -> f64 {
        assert_eq!(self.dims, other.dims);
        self.values
            .iter()
            .zip(&other.values)
            .map(|(a, b)| a * b)
            .sum()
    }

    /// The gradient of `loss` at this array, by central differences.
    pub(crate) fn gradient(&self, loss: impl Fn(&Self) -> f64) -> Self {
        const STEP: f64 = 1e-6;
        let mut nearby = self.clone();
        let slopes = self.values.iter().enumerate().map(|(i, &value)| {
            let [above, below] = [STEP, -STEP].map(|step| {
                nearby.values[i] = value + step;
                loss(&nearby)
            });
            nearby.values[i] = value;
            (above - below) / (2.0 * STEP)
        });
        Self {
            dims: self.dims.clone(),
            values: slopes.collect(),
        }
    }
}
