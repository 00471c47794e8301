//! The guards around MIOpen's own check. The ported test has its answers.

use std::os::unix::process::ExitStatusExt;

use miopen::internals::{check_numerics, has_check_numerics};
use miopen::{
    DataType, ErrorKind, Handle, NumericsMode as Mode, Result, Role, TensorDescriptor, TensorView,
};
use testkit::Trial;

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["internals" => what_miopen_would_scan_wrongly_is_refused, abort_ends_the_process_and_says_why]
}

fn handle() -> Handle {
    let handle = Handle::new(&crate::stream()).unwrap();
    if !has_check_numerics() {
        testkit::skip("this MIOpen does not export checkNumericsImpl");
    }
    handle
}

fn what_miopen_would_scan_wrongly_is_refused() -> Result<()> {
    let handle = handle();
    let stream = handle.stream();
    let buffer = stream.upload(&[f32::NAN; 6])?;
    let check = |dims: &[usize], strides: &[usize]| {
        let tensor = TensorView::new(
            TensorDescriptor::with_strides(DataType::F32, dims, strides)?,
            &buffer,
        )?;
        check_numerics(&handle, tensor, Mode::THROW, Role::Input)
    };
    assert_eq!(
        check(&[2, 2], &[4, 1]).unwrap_err().kind(),
        ErrorKind::LayoutMismatch
    );
    assert_eq!(
        check(&[4, 3], &[1, 1]).unwrap_err().kind(),
        ErrorKind::LayoutMismatch
    );
    assert!(!check(&[0], &[1])?);

    let doubles = check_numerics(&handle, &stream.zeros::<f64>(1)?, Mode::WARN, Role::Input);
    assert_eq!(doubles.unwrap_err().kind(), ErrorKind::NotSupported);

    let _capture = stream.begin_capture()?;
    assert_eq!(check(&[6], &[1]).unwrap_err().kind(), ErrorKind::Capture);
    Ok(())
}

fn abort_ends_the_process_and_says_why() {
    let handle = handle();
    let output = testkit::isolated_output(&[], || {
        let buffer = handle.stream().upload(&[f32::NAN]).unwrap();
        check_numerics(&handle, &buffer, Mode::ABORT, Role::Input).unwrap();
    });
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{stderr}");
    assert!(
        stderr.contains("a NaN or an infinity in the input f32[1]"),
        "{stderr}"
    );
}
