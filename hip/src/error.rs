//! The crate's error type.

use hip_sys::hipError_t;

/// What went wrong, in a form that can be matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// HIP or hiprtc is missing, too old, or does not load.
    Load,
    /// HIP sees no device at all.
    NoDevice,
    /// There is no device with that number.
    InvalidDevice,
    /// Objects that must be on one device are on different ones.
    DeviceMismatch,
    /// An argument is outside what the call accepts.
    InvalidValue,
    /// The memory cannot be allocated.
    OutOfMemory,
    /// Two lengths that must be equal differ.
    LengthMismatch,
    /// A range reaches outside its slice.
    OutOfBounds,
    /// The object is held by something else, such as a host view or an earlier handle.
    InUse,
    /// The device has not reached that point yet.
    NotReady,
    /// The module has no kernel or global of that name.
    NotFound,
    /// The source did not compile; [`Error::log`] has the compiler's messages.
    Compile,
    /// The bytes are not a whole code object for this device.
    InvalidImage,
    /// The Rust types do not fit the kernel's parameters.
    SignatureMismatch,
    /// The grid, block or shared memory size is impossible for this kernel.
    InvalidConfiguration,
    /// A kernel faulted. The device is unusable for the rest of the process.
    DeviceFault,
    /// The call is not allowed during a capture, or the capture has failed.
    Capture,
    /// The new graph differs from the instantiated one in more than its parameters.
    GraphUpdate,
    /// A host callback panicked.
    CallbackPanicked,
    /// The call was made from a host callback, where HIP may not be used.
    InCallback,
    /// The device, the platform or this version of HIP cannot do this.
    NotSupported,
    /// A file or folder could not be read or written.
    Io,
    /// Any other status; see [`Error::code`].
    Other,
}

binding_base::error! {
    /// A failed call. Its message names the C function, the code, the cause and the remedy.
    #[derive(PartialEq, Eq)]
    pub struct Error(String);
    missing_function = NotSupported;
}

impl Error {
    /// The compiler's messages, for [`ErrorKind::Compile`].
    pub fn log(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    #[cold]
    pub(crate) fn from_status(function: &'static str, status: hipError_t, meaning: &str) -> Self {
        let kind = kind_of(status);
        let mut error = Self::from_call(kind, function, status.0 as i32, meaning);
        error.0.message += match kind {
            ErrorKind::NoDevice => {
                "; check that the GPU's driver is loaded, that this user may open it, and that HIP_VISIBLE_DEVICES does not hide it"
            }
            ErrorKind::OutOfMemory => "; drop other buffers or ask for less",
            ErrorKind::DeviceFault => "; check the kernel's indexing, and restart the process",
            _ => "",
        };
        error
    }

    pub(crate) fn with_log(mut self, log: String) -> Self {
        self.0.message = format!("{}\n{log}", self.0.message);
        self.0.detail = Some(log);
        self
    }
}

fn kind_of(status: hipError_t) -> ErrorKind {
    use hipError_t as S;
    const CAPTURE: std::ops::RangeInclusive<i64> =
        S::hipErrorStreamCaptureUnsupported.0 as i64..=S::hipErrorStreamCaptureWrongThread.0 as i64;
    match status {
        S::hipErrorNoDevice => ErrorKind::NoDevice,
        S::hipErrorInvalidDevice => ErrorKind::InvalidDevice,
        S::hipErrorInvalidValue | S::hipErrorInvalidPitchValue | S::hipErrorInvalidHandle => {
            ErrorKind::InvalidValue
        }
        S::hipErrorOutOfMemory => ErrorKind::OutOfMemory,
        S::hipErrorNotReady => ErrorKind::NotReady,
        S::hipErrorNotFound => ErrorKind::NotFound,
        S::hipErrorInvalidImage | S::hipErrorNoBinaryForGpu | S::hipErrorInvalidKernelFile => {
            ErrorKind::InvalidImage
        }
        S::hipErrorInvalidConfiguration
        | S::hipErrorLaunchOutOfResources
        | S::hipErrorCooperativeLaunchTooLarge => ErrorKind::InvalidConfiguration,
        S::hipErrorIllegalAddress
        | S::hipErrorLaunchFailure
        | S::hipErrorLaunchTimeOut
        | S::hipErrorAssert
        | S::hipErrorECCNotCorrectable => ErrorKind::DeviceFault,
        S::hipErrorGraphExecUpdateFailure => ErrorKind::GraphUpdate,
        S::hipErrorNotSupported
        | S::hipErrorUnsupportedLimit
        | S::hipErrorPeerAccessUnsupported => ErrorKind::NotSupported,
        _ if CAPTURE.contains(&i64::from(status.0)) => ErrorKind::Capture,
        _ => ErrorKind::Other,
    }
}
