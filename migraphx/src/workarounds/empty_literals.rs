//! ROCm 6.2 to 7.2 cannot load an empty literal that they saved.
//!
//! - The ONNX parser makes one with no data, which loading demands. So it loads as `undefined`,
//!   which the passes treat alike.
//! - Data of no bytes is written as a list that claims three pieces and has one.

use super::form::{Edits, Form};
use crate::error::Result;
use crate::ffi::mxr;
use crate::value::Operation;

pub(crate) fn plan<'a>(form: &Form<'a>, edits: &mut Edits<'a>) -> Result<()> {
    for literal in form.instructions() {
        let tensor = literal.0.find("literal");
        if tensor.is_some_and(|tensor| tensor.find("data").is_none()) {
            let (data_type, mut block) = (literal.shape()?.data_type(), edits.replace(literal));
            let nothing = block.add("undefined", &[])?;
            block.finish(
                Operation::new("convert").attribute("target_type", data_type),
                &[&nothing],
            )?;
        }
    }
    Ok(())
}

/// Corrects the length of each such list.
pub(crate) fn mend_lists(saved: &mut [u8]) {
    let mut at = 0;
    // Stepping over only the header of a list or a map visits every value.
    while let Some(rest) = saved.get_mut(at..) {
        at += match rest {
            [length @ 0x93, 0xc4, 0, ..] => {
                *length = 0x91;
                1
            }
            [0x80..=0x9f, ..] => 1,
            [0xdc | 0xde, ..] => 3,
            [0xdd | 0xdf, ..] => 5,
            _ => match mxr::decode(rest) {
                Ok((_, after)) => rest.len() - after.len(),
                Err(_) => return,
            },
        };
    }
}
