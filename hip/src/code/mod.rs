//! Device code before it is loaded: compiling it, and checking its bytes.

mod bundle;
mod compiler;
mod image;
mod object;
mod rtc;

pub(crate) use self::image::{Image, Parameter};
pub use self::object::CodeObject;
pub use self::rtc::{CompileOptions, rtc_version};
