//! Compiles the examples of the README and the guide as doctests. `tests/manual.rs` fails if a page
//! that has one is named neither here nor in its own crate.

#[cfg(feature = "hip")]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(feature = "hip", hipcc))]
#[doc = include_str!("../docs/guide/hip-build.md")]
struct HipBuild;

#[cfg(feature = "miopen")]
#[doc = include_str!("../docs/guide/miopen.md")]
struct Miopen;

#[cfg(feature = "miopen")]
#[doc = include_str!("../docs/guide/numerics.md")]
struct Numerics;

#[cfg(all(feature = "hip", feature = "migraphx"))]
#[doc = include_str!("../docs/guide/migraphx.md")]
#[doc = include_str!("../docs/guide/onnx.md")]
struct Migraphx;

#[cfg(all(feature = "migraphx", target_os = "linux"))]
#[doc = include_str!("../docs/guide/serving.md")]
struct Serving;

#[cfg(all(feature = "migraphx", feature = "internals"))]
#[doc = include_str!("../docs/guide/verify.md")]
struct Verify;
