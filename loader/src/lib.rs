//! Finds one ROCm installation and opens its libraries at run time.
//!
//! The `-sys` crates of [`rocm`](https://docs.rs/rocm) resolve their functions through this
//! crate, so programs build without the SDK and run on ROCm 6 and 7.
//!
//! ```no_run
//! use rocm_loader::Component;
//!
//! let hip = rocm_loader::open(Component::Hip)?;
//! println!("HIP is {}", hip.path().display());
//! # Ok::<(), rocm_loader::Error>(())
//! ```
//!
//! # Which installation
//!
//! The first of these that holds a supported HIP serves every library for the life of the process:
//!
//! 1. the one whose HIP the process has already loaded;
//! 2. the one given to [`use_installation`], or else `ROCM_PATH`, or else `HIP_PATH`. If that leads
//!    to no supported HIP, it is an error;
//! 3. the active conda environment or Python virtual environment, AMD's pip wheels included;
//! 4. the folders of `LD_LIBRARY_PATH` (`PATH` on Windows);
//! 5. `/opt/rocm`, then the newest `/opt/rocm-X.Y.Z` (`Program Files\AMD\ROCm` on Windows);
//! 6. the system's library folders, then wheels installed with `pip --user`.

mod compiler;
mod component;
mod driver;
mod error;
mod file_name;
mod installation;
mod layout;
mod library;
mod link;
mod needed;
mod process;
mod search;
mod table;
mod version;

#[doc(hidden)]
pub use compiler::compiler_function;
pub use component::Component;
pub use driver::{DriverProblem, check_driver};
pub use error::{Error, ErrorKind};
pub use installation::{Installation, installation, use_installation};
pub use library::{Library, open};
#[doc(hidden)]
pub use link::emit_link_directives;
pub use search::Origin;
#[doc(hidden)]
pub use table::Slot;
pub use version::Version;
