//! An interpreter for gfx1030 (RDNA 2) kernels in wave32 mode.
//!
//! comgr disassembles an instruction when it is first reached; `parse` turns that text into an
//! `Instruction`, and `ops` finds the closure that carries it out for all 32 lanes at once.
//! Memory operations complete in order, so `s_waitcnt` has nothing to do. Floats always round to
//! nearest and keep their denormals.

mod code;
mod disassembler;
mod dispatch;
mod fault;
mod instruction;
mod kernel;
mod ops;
mod parse;
mod value;
mod wave;
mod workgroup;

pub(crate) use code::Code;
pub(crate) use disassembler::ISA;
pub(crate) use dispatch::run;
pub(crate) use fault::{Cause, Fault};
pub(crate) use instruction::{PRIVATE_APERTURE, SHARED_APERTURE};
pub(crate) use kernel::{Kernel, Launch};
pub(crate) use value::LANES;
