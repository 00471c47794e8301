//! The `gpu` target of ROCm 6.2 to 7.2 has no kernel for `fill`, and has the CPU write to device
//! memory. So the value is broadcast instead.

use super::form::{Edits, Form};
use crate::error::Result;
use crate::value::Operation;

pub(crate) fn plan<'a>(form: &Form<'a>, edits: &mut Edits<'a>) -> Result<()> {
    for fill in form.instructions().filter(|each| each.operator() == "fill") {
        let shape = fill.shape()?;
        // A dynamic one is fixed, and then folded, by MIGraphX itself.
        if shape.is_definite() {
            let mut block = edits.replace(fill);
            let value = block.add(
                Operation::new("reshape").attribute("dims", [1]),
                &fill.inputs()[..1],
            )?;
            let spread = Operation::new("multibroadcast").attribute("out_lens", shape.lengths());
            let spread = block.add(spread, &[&value])?;
            block.finish("contiguous", &[&spread])?;
        }
    }
    Ok(())
}
