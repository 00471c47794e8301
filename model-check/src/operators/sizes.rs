//! Operands and attributes that decide the size of a result. MIGraphX lets their product wrap, makes
//! room for what is left of it, and then writes them all.

use super::site::{Role, Site};
use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::limits::{MAX_COUNT, MAX_ELEMENTS, product};
use crate::rules::Demand;

pub(crate) const LENGTH: Role = Role("shape", "a length for `{}`");

/// The elements of operand 0, by which another operand's values are multiplied.
fn elements(site: &impl Site) -> i64 {
    site.shortest(0).map_or(1, |lens| product(&lens).max(1))
}

/// Demands that the product of an operand's values be at most `most`, whatever their type.
fn limit(site: &mut impl Site, operand: usize, role: Role, most: i64) -> Result<()> {
    let known = site.known(operand)?;
    // Of a shuffled constant only the extremes may be known, and those need not multiply.
    if !known.in_order && known.input().is_none() {
        return Ok(());
    }
    site.settle(known, role, Demand::Lengths(most))
}

/// An operand has the dimensions of the result.
pub(crate) fn dimensions(site: &mut impl Site, operand: usize) -> Result<()> {
    limit(site, operand, LENGTH, MAX_ELEMENTS)
}

/// Operand 0 is broadcast with the dimensions in operand 1, so the result can have both products.
pub(crate) fn expansion(site: &mut impl Site) -> Result<()> {
    let most = MAX_ELEMENTS.min(i64::MAX / size_of::<f64>() as i64 / elements(site));
    limit(site, 1, LENGTH, most)
}

/// An operand has the sizes of the result or, in floating point, the scales for operand 0.
pub(crate) fn resize(site: &mut impl Site, operand: usize) -> Result<()> {
    if site.element(operand).is_some_and(Element::is_integer) {
        return dimensions(site, operand);
    }
    let most = MAX_ELEMENTS / elements(site);
    limit(
        site,
        operand,
        Role("scales", "a scale of `{}`"),
        most.max(1),
    )
}

/// The indices are operand 0, and the last has the values for off and on. With three operands the
/// depth is between them.
pub(crate) fn one_hot(site: &mut impl Site, operands: usize) -> Result<()> {
    let holds = |operand, count| {
        site.lens(operand)
            .is_none_or(|lens| product(&lens) == count)
    };
    ensure!(holds(operands - 1, 2), "its values are not two numbers");
    if operands == 3 {
        ensure!(holds(1, 1), "its depth is not a single number");
        let most = MAX_COUNT.min(MAX_ELEMENTS / elements(site));
        limit(site, 1, Role("depth", "the depth of `{}`"), most)?;
    }
    Ok(())
}

/// A 0 among the `wanted` lengths of a reshape copies the data's length at that place.
pub(crate) fn copied_lengths(wanted: &[i64], rank: usize) -> Result<()> {
    ensure!(
        !wanted.iter().skip(rank).any(|&len| len == 0),
        "a 0 in {wanted:?} copies a length, and its data has none there"
    );
    Ok(())
}
