//! An interpreter for gfx1030 (RDNA 2) kernels with waves of 32, and gfx90a (CDNA 2) with waves of 64.
//!
//! comgr disassembles an instruction when it is first reached; `parse` turns that text into an
//! `Instruction`, and `ops` finds the closure that carries it out for 32 lanes at once. A wave of
//! 64 is two such halves.
//!
//! Memory operations complete in order, so `s_waitcnt` has nothing to do. Floats always round to
//! nearest and keep their denormals.

mod code;
mod disassembler;
mod dispatch;
mod fault;
mod gfx90a;
mod instruction;
mod kernel;
mod ops;
mod parse;
mod value;
mod wave;
mod workgroup;

pub(crate) use code::Code;
pub(crate) use dispatch::run;
pub(crate) use fault::{Cause, Fault};
pub(crate) use instruction::{PRIVATE_APERTURE, SHARED_APERTURE};
pub(crate) use kernel::{Kernel, Launch};
