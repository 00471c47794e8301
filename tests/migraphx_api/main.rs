//! The cases of MIGraphX's test/api that need no GPU. Each module names its upstream files.
//!
//! test_array_base.cpp and test_lookup.cpp test templates of the C++ wrapper, and call no library.

mod construct;
mod cpu;
mod custom_op;
mod models;
mod save_load;
mod shapes;
mod tf_parser;
