//! Collects what MIGraphX writes to `std::cerr` and `std::cout` during one call on one thread.
//!
//! The C API has no other way to give an error's reason or a program's text. Whatever other
//! threads write, or this one writes outside a call, goes on to where it went before.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};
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

static CAPTURES: AtomicBool = AtomicBool::new(true);
/// Held while the filter on `std::cerr` is put on or taken off.
static SWITCH: Mutex<()> = Mutex::new(());

/// Switches the filters on C++'s `std::cerr` and `std::cout` on or off. They are on by default.
///
/// MIGraphX gives an error's reason and a program's listing in no other way. With the filters off,
/// the reason goes to standard error, and a program displays only its inputs and outputs. Switched
/// off before any other call, the crate never touches those streams.
pub fn capture_output(on: bool) {
    let _switch = SWITCH.lock().unwrap_or_else(PoisonError::into_inner);
    CAPTURES.store(on, Ordering::Relaxed);
    match CERR.get() {
        Some(Some(tap)) if on => tap.attach(),
        Some(Some(tap)) => tap.detach(),
        _ => {}
    }
}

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
    if CERR.get().is_none() && CAPTURES.load(Ordering::Relaxed) {
        tap_cerr();
    }
    listen(&ERRORS, call)
}

#[cold]
fn tap_cerr() {
    let _switch = SWITCH.lock().unwrap_or_else(PoisonError::into_inner);
    if CAPTURES.load(Ordering::Relaxed) {
        let tap = || Tap::new(c"_ZSt4cerr", |bytes| collect(&ERRORS, bytes));
        CERR.get_or_init(|| tap().inspect(Tap::attach));
    }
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
    if !CAPTURES.load(Ordering::Relaxed) {
        return None;
    }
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
