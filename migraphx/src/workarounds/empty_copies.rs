//! With offload copy, ROCm 6.2 to 7.2 fail to copy an empty input, such as a decoder's first past,
//! and abort on an empty result. So the compiled program loses those copies.

use super::form::{Edits, Form};
use crate::error::Result;

pub(crate) fn plan<'a>(compiled: &Form<'a>, edits: &mut Edits<'a>) -> Result<()> {
    for copy in compiled.instructions() {
        // In either direction the last operand is on the device.
        if let ("hip::copy_to_gpu" | "hip::copy_from_gpu", Some(&on_device)) =
            (copy.operator(), copy.inputs().last())
            && copy.shape()?.bytes() == 0
        {
            edits.replace(copy).finish("identity", &[on_device])?;
        }
    }
    Ok(())
}
