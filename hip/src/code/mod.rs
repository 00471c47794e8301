//! Device code before it is loaded: compiling it, and checking its bytes.

mod bundle;
mod cache;
mod compiler;
mod cuda;
mod image;
mod job;
mod object;
mod options;
mod rtc;

pub use self::cache::CacheOutcome;
pub(crate) use self::image::{Image, Parameter};
pub use self::object::CodeObject;
pub use self::options::CompileOptions;
pub use self::rtc::rtc_version;
