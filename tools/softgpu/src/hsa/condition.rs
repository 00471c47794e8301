//! What a queue, a copy or a handler waits for.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use super::types::*;

/// A comparison of some bits of a signal's value.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub value: &'static AtomicI64,
    pub mask: i64,
    pub relation: hsa_signal_condition_t,
    pub operand: i64,
}

impl Condition {
    pub(crate) fn never() -> Self {
        static ONE: AtomicI64 = AtomicI64::new(1);
        Self::zero(&ONE)
    }

    pub(crate) fn zero(value: &'static AtomicI64) -> Self {
        Self {
            value,
            mask: !0,
            relation: HSA_SIGNAL_CONDITION_EQ,
            operand: 0,
        }
    }

    pub(crate) fn is_met(&self) -> bool {
        satisfies(
            self.value.load(SeqCst) & self.mask,
            self.relation,
            self.operand,
        )
    }
}

pub(crate) fn satisfies(value: i64, relation: hsa_signal_condition_t, operand: i64) -> bool {
    match relation {
        HSA_SIGNAL_CONDITION_EQ => value == operand,
        HSA_SIGNAL_CONDITION_NE => value != operand,
        HSA_SIGNAL_CONDITION_LT => value < operand,
        _ => value >= operand,
    }
}
