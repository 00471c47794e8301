//! The settings of a plan.

/// Settings for [`Plan::new_with`](crate::Plan::new_with).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanOptions {
    pub(crate) batch: usize,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl PlanOptions {
    /// One transform.
    pub fn new() -> Self {
        Self { batch: 1 }
    }

    /// How many transforms each call makes. Their data lie one after another.
    #[must_use]
    pub fn batch(self, batch: usize) -> Self {
        Self { batch }
    }
}
