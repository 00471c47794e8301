//! MIOpen's own numerics check, which has no C API.
//!
//! It is here for comparison: [`crate::check_numerics`] says more and takes more. MIOpen promises
//! nothing about this function and newer builds hide it, so it is looked up at run time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;

use binding::ensure;
use hip::Access;
use miopen_sys::{miopenHandle_t, miopenTensorDescriptor_t};

use crate::element::{DataType, Element};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Handle;
use crate::numerics::{NumericsMode, abort};
use crate::report::Role;
use crate::tensor::TensorView;

/// `bool miopen::checkNumericsImpl(const Handle&, int, const TensorDescriptor&, const void*, bool)`
const SYMBOL: &CStr = c"_ZN6miopen17checkNumericsImplERKNS_6HandleEiRKNS_16TensorDescriptorEPKvb";

/// Tells the exception that `THROW` asks for from a failure.
const ABNORMAL: &str = "abnormal checkNumerics result";

unsafe extern "C" {
    /// See internals.cpp.
    fn rocm_miopen_check_numerics_impl(
        function: NonNull<c_void>,
        handle: miopenHandle_t,
        mode: c_int,
        descriptor: miopenTensorDescriptor_t,
        data: *const c_void,
        is_input: bool,
        message: *mut c_char,
        capacity: usize,
    ) -> c_int;
}

/// Whether MIOpen is installed and exports `checkNumericsImpl`.
pub fn has_check_numerics() -> bool {
    miopen_sys::library().is_ok_and(|library| library.symbol(SYMBOL).is_some())
}

/// Runs MIOpen's `checkNumericsImpl`, and returns whether it saw a NaN or an infinity.
///
/// It waits for the handle's stream. MIOpen writes what the mode logs to standard error.
///
/// ```
/// use miopen::{Handle, NumericsMode, Role, internals};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let (handle, x) = (Handle::new(&stream)?, stream.upload(&[1.0, f32::NAN])?);
/// if internals::has_check_numerics() {
///     assert!(internals::check_numerics(&handle, &x, NumericsMode::WARN, Role::Input)?);
/// }
/// # Ok::<(), miopen::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::Numerics`], without a report, for an abnormal tensor under `THROW`, and
/// [`ErrorKind::Load`] if this MIOpen hides the function. What MIOpen would scan wrongly is refused:
/// a tensor that is not packed, is beyond its 32-bit count, or is not `f32`, `f16` or `bf16`.
#[doc(alias = "checkNumericsImpl")]
pub fn check_numerics<'a, T: Element>(
    handle: &Handle,
    tensor: impl Into<TensorView<'a, T>>,
    mode: NumericsMode,
    role: Role,
) -> Result<bool> {
    const NAME: &str = "MIOpen's checkNumericsImpl";
    const REMEDY: &str = "use `miopen::check_numerics`";
    let function = miopen_sys::library()?
        .function(SYMBOL)
        .map_err(|error| Error::new(ErrorKind::Load, format!("{error}; {REMEDY}")))?;
    let tensor = tensor.into();
    let descriptor = tensor.descriptor();
    let has_kernel = matches!(T::DATA_TYPE, DataType::F32 | DataType::F16 | DataType::BF16);
    ensure!(
        has_kernel,
        NotSupported,
        "{NAME} has no kernel for {}; {REMEDY}",
        T::DATA_TYPE
    );
    ensure!(
        descriptor.is_packed(),
        LayoutMismatch,
        "{NAME} ignores strides, and {descriptor} is not packed; {REMEDY}"
    );
    handle.bound.forbid_capture(NAME)?;
    if descriptor.is_empty() {
        return Ok(false);
    }
    let raw = descriptor.to_raw()?;

    let data = Access::read(tensor.data());
    let mut message = [0u8; 1024];
    // We abort ourselves, to say why.
    let bits = (mode & NumericsMode::all())
        .difference(NumericsMode::ABORT)
        .bits() as c_int;
    let outcome = handle.enqueue(&[data], |raw_handle, _| {
        // SAFETY: the mangled name fixes the function's parameters, and the C handles are the
        // addresses of the C++ objects. It reads `len` consecutive elements, which a packed view
        // has, and the shim catches every exception.
        handle.uploading(NAME, || unsafe {
            rocm_miopen_check_numerics_impl(
                function,
                raw_handle,
                bits,
                raw.as_raw(),
                data.as_ptr(),
                role == Role::Input,
                message.as_mut_ptr().cast(),
                message.len(),
            )
        })
    })??;
    if outcome < 0 {
        let text = CStr::from_bytes_until_nul(&message)
            .unwrap_or_default()
            .to_string_lossy();
        let kind = if text.contains(ABNORMAL) {
            ErrorKind::Numerics
        } else {
            ErrorKind::Other
        };
        return Err(Error::new(kind, format!("{NAME}: {text}")));
    }
    if outcome == 1 && mode.contains(NumericsMode::ABORT) {
        abort(&format_args!(
            "{NAME} found a NaN or an infinity in the {role} {descriptor}"
        ));
    }
    Ok(outcome == 1)
}
