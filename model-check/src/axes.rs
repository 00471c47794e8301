//! Axes and positions, which count from the end if they are negative.

use crate::fault::{Result, ensure};

/// The dimension that `axis` names.
pub(crate) fn position(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!(
        (0..rank as i64).contains(&position),
        "the axis {axis} is outside the {rank} dimensions"
    );
    Ok(position as usize)
}

/// The dimensions that `axes` name, none of them twice.
pub(crate) fn distinct(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut named = vec![false; rank];
    let name = |&axis: &i64| {
        let position = position(axis, rank)?;
        ensure!(
            !std::mem::replace(&mut named[position], true),
            "the list {axes:?} names an axis twice"
        );
        Ok(position)
    };
    axes.iter().map(name).collect()
}

/// Where a slice's start or end falls in a dimension.
pub(crate) fn clamp(index: i64, len: i64) -> i64 {
    if index < 0 { index + len } else { index }.clamp(0, len)
}
