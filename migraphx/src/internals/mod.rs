//! The C++ internals with which MIGraphX's own tests validate a compiled program.
//!
//! They have no C API. The feature `internals` builds a small shim against the installed C++
//! headers, which needs Linux and a C++17 compiler. The shim is opened when it is first used, so a
//! binary still starts without MIGraphX. With another version of MIGraphX than it was built for,
//! each function here returns an error of the kind [`Load`](crate::ErrorKind::Load).
//!
//! ```
//! use migraphx::Target;
//! use migraphx::internals::validate_gpu;
//! use migraphx::verify::Verifier;
//!
//! let verifier = Verifier::new().add_validation_for(Target::Gpu, validate_gpu);
//! ```

mod context;
mod shim;
mod streams;
mod validate;

pub use context::{Context, dry_run};
pub use streams::{StreamRace, analyze_streams};
pub use validate::{check_context_kept, validate_gpu};
