//! Noisy images with one line in each.

pub(crate) const BATCH: usize = 12;
pub(crate) const SIDE: usize = 6;
/// Horizontal, vertical and diagonal.
pub(crate) const CLASSES: usize = 3;

/// A linear congruential generator, so that every run is the same.
pub(crate) struct Random(u32);

impl Random {
    pub(crate) fn new() -> Self {
        Self(1)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.0 >> 16) as usize % bound
    }

    /// Values between `-limit` and `limit`.
    pub(crate) fn values(&mut self, count: usize, limit: f32) -> Vec<f32> {
        (0..count)
            .map(|_| (self.below(2001) as f32 / 1000.0 - 1.0) * limit)
            .collect()
    }
}

pub(crate) struct Batch {
    pub(crate) pixels: Vec<f32>,
    pub(crate) labels: [usize; BATCH],
}

impl Batch {
    pub(crate) fn new(random: &mut Random) -> Self {
        let mut pixels = random.values(BATCH * SIDE * SIDE, 0.2);
        let labels = std::array::from_fn(|image| image % CLASSES);
        for (image, label) in pixels.chunks_mut(SIDE * SIDE).zip(labels) {
            let offset = random.below(SIDE);
            for i in 0..SIDE {
                let (row, column) = [(offset, i), (i, offset), (i, (i + offset) % SIDE)][label];
                image[row * SIDE + column] += 1.0;
            }
        }
        Self { pixels, labels }
    }
}
