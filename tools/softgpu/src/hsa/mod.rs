//! The part of the HSA runtime that HIP 6 and 7 call.
//!
//! Each exported function has the signature that `hsa.h` or `hsa_ext_amd.h` gives it, with
//! references for the pointers that must be valid. Their contracts are those of the headers.

#[allow(unused, non_camel_case_types, non_snake_case, non_upper_case_globals, unreachable_pub, missing_debug_implementations, clippy::all, clippy::restriction)]
#[rustfmt::skip]
mod types;

mod abi;
mod agent;
mod code_object;
mod condition;
mod copy;
mod delay;
mod delivery;
mod executable;
mod handler;
mod ipc;
mod packet;
mod pool;
mod queue;
mod signal;
mod system;
mod unsupported;
mod vmem;
