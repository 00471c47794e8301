//! When ROCm 6.2 to 7.2 simplify a `concat` of transposes, they assert that each really changes the
//! order of the elements. One that moves only dimensions of length 1 does not, as in a decoder that
//! is given one token. So it becomes a `reshape`.

use super::form::{Edits, Form};
use crate::error::Result;
use crate::value::Operation;

pub(crate) fn plan<'a>(form: &Form<'a>, edits: &mut Edits<'a>) -> Result<()> {
    // Other simplifications can bring any transpose up to a `concat`.
    if form.instructions().all(|each| each.operator() != "concat") {
        return Ok(());
    }
    for transpose in form
        .instructions()
        .filter(|each| each.operator() == "transpose")
    {
        let (shape, axes) = (
            transpose.shape()?,
            transpose.attribute("permutation")?.sizes()?,
        );
        let long_axes = axes
            .iter()
            .zip(shape.lengths())
            .filter(|&(_, &length)| length > 1);
        if long_axes.is_sorted() && shape.is_definite() && shape.elements() > 0 {
            let reshape = Operation::new("reshape").attribute("dims", shape.lengths());
            edits
                .replace(transpose)
                .finish(reshape, &transpose.inputs())?;
        }
    }
    Ok(())
}
