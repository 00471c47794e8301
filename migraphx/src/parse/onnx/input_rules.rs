//! Turns the tests that the checker had to put off into rules for a program's inputs.

use super::check::{Deferred, MAX_ELEMENTS, Operand, Test};
use crate::program::rules::{Demand, InputRules, Rule};
use crate::program::slice_bounds::{List, SliceBounds};

pub(super) fn from_deferred(deferred: Deferred) -> InputRules {
    let rule = |(test, operands, role): (Test, Vec<Operand>, String)| {
        let (operand, demand) = demand(test, &operands)?;
        Some(Rule {
            input: operand.input.clone()?,
            demand,
            role,
        })
    };
    deferred.into_rules().filter_map(rule).collect()
}

/// The operand that a test concerns, and what it asks of the input behind that operand.
fn demand(test: Test, operands: &[Operand]) -> Option<(&Operand, Demand)> {
    let before_offset = |value: i64, operand: &Operand| value.saturating_sub(operand.offset);
    let excludes =
        |value, operand| Some((operand, Demand::Excludes(before_offset(value, operand))));
    match (test, operands) {
        (Test::Within, [values, least, greatest]) => {
            let range = |(&least, &greatest)| {
                before_offset(least, values)..=before_offset(greatest, values)
            };
            Some((
                values,
                Demand::Within(
                    least
                        .constant
                        .iter()
                        .zip(&greatest.constant)
                        .map(range)
                        .collect(),
                ),
            ))
        }
        (Test::NotZero, [divisors]) => excludes(0, divisors),
        // These rules cannot express an offset.
        _ if operands.iter().any(|operand| operand.offset != 0) => None,
        (Test::QuotientFits, [dividends, divisors, minimum]) => {
            match (&dividends.input, &divisors.input) {
                (Some(dividend), Some(_)) => {
                    Some((divisors, Demand::DividesSafely(dividend.clone())))
                }
                (Some(_), None) if divisors.constant.contains(&-1) => {
                    excludes(minimum.constant[0], dividends)
                }
                (None, _) if dividends.constant.contains(&minimum.constant[0]) => {
                    excludes(-1, divisors)
                }
                _ => None,
            }
        }
        (Test::Dimensions, [lengths]) => Some((lengths, Demand::Lengths(MAX_ELEMENTS))),
        (Test::SliceOrder, [starts, ends, axes, lengths]) => {
            let list = |operand: &Operand| {
                operand
                    .input
                    .clone()
                    .map_or_else(|| List::Constant(operand.constant.clone()), List::Input)
            };
            let bounds = SliceBounds([starts, ends, axes, lengths].map(list));
            Some((
                operands.iter().find(|operand| operand.input.is_some())?,
                Demand::Slices(Box::new(bounds)),
            ))
        }
        _ => None,
    }
}
