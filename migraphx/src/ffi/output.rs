//! Collects what MIGraphX writes to `std::cerr` and `std::cout` during one call on one thread.
//!
//! The C API has no other way to give an error's reason or a program's text. Whatever other
//! threads write, or this one writes outside a call, goes on to where it went before.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::LocalKey;

use super::iostream::Tap;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Passing,
    Listening,
    Heard,
}

thread_local! {
    static ERRORS: Cell<State> = const { Cell::new(State::Passing) };
    static LISTING: Cell<State> = const { Cell::new(State::Passing) };
    static TEXT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

static CERR: OnceLock<Option<Tap>> = OnceLock::new();

fn collect(state: &'static LocalKey<Cell<State>>, bytes: &[u8]) -> bool {
    let kept = state.get() != State::Passing
        && TEXT
            .try_with(|text| text.borrow_mut().extend_from_slice(bytes))
            .is_ok();
    if kept {
        state.set(State::Heard);
    }
    kept
}

#[inline]
fn listen<T>(
    state: &'static LocalKey<Cell<State>>,
    call: impl FnOnce() -> T,
) -> (T, Option<Vec<u8>>) {
    let outer = state.replace(State::Listening);
    let result = call();
    (
        result,
        (state.replace(outer) == State::Heard).then(take_text),
    )
}

#[cold]
fn take_text() -> Vec<u8> {
    TEXT.try_with(RefCell::take).unwrap_or_default()
}

/// Makes a C call, and also returns what it wrote to `std::cerr`.
#[inline]
pub(super) fn diagnostics<T>(call: impl FnOnce() -> T) -> (T, Option<Vec<u8>>) {
    CERR.get_or_init(tap_cerr);
    listen(&ERRORS, call)
}

#[cold]
fn tap_cerr() -> Option<Tap> {
    let tap = Tap::new(c"_ZSt4cerr", |bytes| collect(&ERRORS, bytes))?;
    tap.attach();
    Some(tap)
}

/// Sends collected text on to the real `std::cerr`.
pub(super) fn release_diagnostics(text: &[u8]) {
    if let Some(Some(tap)) = CERR.get() {
        tap.pass_on(text);
    }
}

/// What `print` writes to `std::cout`, or `None`, without calling it, where that cannot be had.
pub(crate) fn printed(print: impl FnOnce() -> crate::error::Result<()>) -> Option<String> {
    static COUT: OnceLock<Option<Mutex<Tap>>> = OnceLock::new();
    let tap = COUT
        .get_or_init(|| Tap::new(c"_ZSt4cout", |bytes| collect(&LISTING, bytes)).map(Mutex::new));
    let tap = tap.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
    // An application may write much to `std::cout`, so this tap stays only for the call.
    tap.attach();
    let (result, text) = listen(&LISTING, print);
    tap.detach();
    result.ok()?;
    Some(String::from_utf8_lossy(&text?).into_owned())
}
