//! The one route to C: a status becomes a `Result`.

use hip_sys::LoadError;

/// An error type that knows the statuses `S` of a library.
pub trait FromStatus<S>: From<LoadError> {
    /// Whether `status` is no failure.
    fn is_success(status: &S) -> bool;

    /// The error for a call of `function` that returned `status`.
    fn from_status(function: &'static str, status: S) -> Self;
}

/// Turns what a function of a `-sys` crate returned into a `Result`. [`call!`](crate::call) is shorter.
#[inline(always)]
pub fn check<S, E: FromStatus<S>>(
    function: &'static str,
    status: Result<S, LoadError>,
) -> Result<(), E> {
    match status {
        Ok(status) if E::is_success(&status) => Ok(()),
        Ok(status) => Err(failure(function, status)),
        Err(missing) => Err(missing.into()),
    }
}

#[cold]
fn failure<S, E: FromStatus<S>>(function: &'static str, status: S) -> E {
    clear_last_error();
    E::from_status(function, status)
}

/// Clears the thread's last HIP error, which a later launch would take for its own. This starts HIP.
pub fn clear_last_error() {
    // SAFETY: takes no pointer.
    let _ = unsafe { hip_sys::hipGetLastError() };
}

/// Calls a function of `crate::sys`, and turns its status into a `Result`. A failure leaves HIP's
/// last error clear.
#[macro_export]
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::check::<_, crate::error::Error>(stringify!($function), crate::sys::$function($($argument),*))
    };
}
