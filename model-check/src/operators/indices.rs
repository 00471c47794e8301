//! Operands that MIGraphX indexes with or divides by.

use super::site::{Known, Origin, Role, Site};
use crate::axes::position;
use crate::fault::{Result, ensure};
use crate::rules::{Demand, List, SliceBounds};

pub(crate) const INDEX: Role = Role("indices", "an index of `{}`");

/// Operand 1 picks along an axis of operand 0, from either end.
pub(crate) fn gather(site: &mut impl Site, axis: i64) -> Result<()> {
    let Some(lens) = site.shortest(0) else {
        return Ok(());
    };
    let len = lens[position(axis, lens.len())?];
    site.demand(1, INDEX, Demand::within(-len..=len - 1))
}

/// Each element of operand 1 stands in for one coordinate of the data, operand 0. Operand 2, if
/// there is one, has the updates. With `skips`, MIGraphX passes over what is outside the data.
pub(crate) fn by_element(site: &mut impl Site, axis: i64, skips: bool) -> Result<()> {
    let covers = |operand: usize, what: &str, is_free: &dyn Fn(usize, usize) -> bool| {
        let (Some(lens), Some(indices)) = (site.lens(operand), site.lens(1)) else {
            return Ok(());
        };
        let rank = lens.len();
        let fits = |own: usize| is_free(own, rank) || indices[own] <= lens[own];
        ensure!(
            indices.len() == rank && (0..rank).all(fits),
            "its indices of {indices:?} reach beyond its {what} of {lens:?}"
        );
        Ok(())
    };
    let is_picked = |own, rank| position(axis, rank).is_ok_and(|picked| picked == own);
    covers(0, "data", &|own, rank| skips || is_picked(own, rank))?;
    covers(2, "updates", &|_, _| false)?;
    if skips { Ok(()) } else { gather(site, axis) }
}

/// The rows of operand 1 are coordinates in operand 0, after the `batch` dimensions that they share.
pub(crate) fn by_coordinates(site: &mut impl Site, batch: usize, scatters: bool) -> Result<()> {
    let (Some(lens), Some(shortest), Some(indices)) =
        (site.lens(0), site.shortest(0), site.lens(1))
    else {
        return Ok(());
    };
    let (&width, rows) = indices.split_last().unwrap_or((&0, &[]));
    let end = batch.saturating_add(width as usize);
    ensure!(
        end <= lens.len() && rows.starts_with(&lens[..batch]),
        "its indices of {indices:?} do not fit its data of {lens:?}"
    );
    // MIGraphX counts from the end only when it gathers.
    let range = |&len: &i64| if scatters { 0 } else { -len }..=len - 1;
    let ranges = shortest[batch..end].iter().map(range).collect();
    let role = Role("indices", "a coordinate of `{}`");
    site.demand(1, role, Demand::Within(ranges))
}

/// Operand 1 has the axes of a reduction. MIGraphX does not count these from the end.
pub(crate) fn reduction_axes(site: &mut impl Site, rank: usize) -> Result<()> {
    let role = Role(
        "axes (only constant ones may be negative)",
        "an axis of `{}`",
    );
    site.demand(1, role, Demand::within(0..=rank as i64 - 1))
}

/// Operand 2 says which image of operand 0 each region lies in.
pub(crate) fn batch_indices(site: &mut impl Site) -> Result<()> {
    let Some(&[batch, ..]) = site.shortest(0).as_deref() else {
        return Ok(());
    };
    let role = Role("batch indices", "a batch index of `{}`");
    site.demand(2, role, Demand::within(0..=batch - 1))
}

/// The starts, ends and axes of a slice of operand 0, which has `rank` dimensions.
pub(crate) fn slice(site: &mut impl Site, lists: [Known; 3], rank: usize) -> Result<()> {
    // An empty list passes, and leaves the others to be checked as far as they can be.
    let [starts, ends, axes] = lists.map(|known| match (known.input(), &known.origin) {
        (Some(name), _) if known.in_order => List::Input(name.to_owned()),
        (_, Origin::Constant(values)) if known.in_order => List::Constant(values.clone()),
        _ => List::Constant(Vec::new()),
    });
    let mut lengths = vec![-1; rank];
    if let (Some(lens), Some(shortest)) = (site.lens(0), site.shortest(0)) {
        let fixed = |(len, least)| if len == least { len } else { -1 };
        lengths = lens.into_iter().zip(shortest).map(fixed).collect();
    }
    let bounds = SliceBounds([starts, ends, axes, List::Constant(lengths)]);
    bounds.check(|_| None)?;
    let input = bounds.0.iter().find_map(|list| match list {
        List::Input(name) => Some(name.clone()),
        List::Constant(_) => None,
    });
    if let Some(input) = input {
        let role = Role("bounds", "a bound of `{}`");
        site.keep(input, role, Demand::Slices(Box::new(bounds)));
    }
    Ok(())
}

/// Operand 0 is divided by operand 1, which traps only for integers.
pub(crate) fn division(site: &mut impl Site) -> Result<()> {
    const DIVISOR: Role = Role("divisor", "an integer divisor");
    let integer = |operand| site.element(operand).filter(|element| element.is_integer());
    let (Some(element), Some(_)) = (integer(0), integer(1)) else {
        return Ok(());
    };
    site.demand(1, DIVISOR, Demand::Excludes(0))?;
    let Some(least) = element.trapping_dividend() else {
        return Ok(());
    };
    let (dividend, divisor) = (site.known(0)?, site.known(1)?);
    match (&dividend.origin, &divisor.origin) {
        (Origin::Constant(left), Origin::Constant(right))
            if dividend.in_order
                && divisor.in_order
                && site.lens(0) == site.lens(1)
                && !left.iter().zip(right).any(|pair| pair == (&least, &-1)) =>
        {
            Ok(())
        }
        (Origin::Constant(values), _) if values.contains(&least) => {
            let role = Role("operand", "a divisor of the smallest integer");
            site.settle(divisor, role, Demand::Excludes(-1))
        }
        (_, Origin::Constant(values)) if values.contains(&-1) => {
            let role = Role("operand", "a dividend of -1");
            site.settle(dividend, role, Demand::Excludes(least))
        }
        (Origin::Input(trace), Origin::Input(_)) if trace.is_plain() => {
            let role = Role("operand", DIVISOR.1);
            site.settle(divisor, role, Demand::DividesSafely(trace.input.clone()))
        }
        _ => Ok(()),
    }
}
