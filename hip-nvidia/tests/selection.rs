//! Which platform a process gets. Each case has a process of its own, since that is chosen once.

use hip_nvidia as _;
use hip_sys::{LoadError, LoadErrorKind, hipError_t};
use testkit::{isolated, skip};

testkit::suite![
    without_a_driver_the_error_says_so,
    an_unknown_platform_is_an_error,
    amd_is_the_default,
    amd_can_be_asked_for,
    nvidia_is_the_default_without_an_amd_card,
];

fn device_count() -> Result<i32, LoadError> {
    let mut count = 0;
    // SAFETY: `count` is a valid place for the result.
    let status = unsafe { hip_sys::hipGetDeviceCount(&mut count) }?;
    assert_eq!(status, hipError_t::hipSuccess);
    Ok(count)
}

fn has_nvidia_driver() -> bool {
    // SAFETY: the driver's initialisers have no preconditions.
    unsafe { libloading::Library::new("libcuda.so.1") }
        .map(std::mem::forget)
        .is_ok()
}

fn assert_runs_on_amd(setting: &str) {
    if has_nvidia_driver() && rocm_loader::check_driver().is_err() {
        skip("this machine has an NVIDIA GPU and no AMD one");
    }
    isolated(&[("HIP_PLATFORM", setting)], || {
        assert!(device_count().unwrap() > 0);
        hip_sys::library().unwrap();
    });
}

fn without_a_driver_the_error_says_so() {
    if has_nvidia_driver() {
        skip("needs a machine without NVIDIA's driver");
    }
    isolated(&[("HIP_PLATFORM", "NVIDIA\r")], || {
        for error in [device_count().unwrap_err(), hip_sys::library().unwrap_err()] {
            assert_eq!(error.kind(), LoadErrorKind::NotFound);
            assert!(
                error.to_string().contains("libcuda.so.1") && error.to_string().contains("Install"),
                "{error}"
            );
        }
    });
}

fn an_unknown_platform_is_an_error() {
    isolated(&[("HIP_PLATFORM", "intel")], || {
        let error = device_count().unwrap_err();
        assert_eq!(error.kind(), LoadErrorKind::BadSetting);
        assert!(
            error
                .to_string()
                .contains(r#""intel". Set it to amd or nvidia"#),
            "{error}"
        );
    });
}

fn amd_is_the_default() {
    assert_runs_on_amd("");
}

fn amd_can_be_asked_for() {
    assert_runs_on_amd("AMD");
}

fn nvidia_is_the_default_without_an_amd_card() {
    if !has_nvidia_driver() || rocm_loader::check_driver().is_ok() {
        skip("needs a machine with an NVIDIA GPU and no AMD one");
    }
    isolated(&[("HIP_PLATFORM", "")], || {
        assert!(device_count().unwrap() > 0);
        assert_eq!(
            hip_sys::library().unwrap_err().kind(),
            LoadErrorKind::OtherPlatform
        );
        // SAFETY: the function takes no arguments, and this process has nothing on the device.
        let error = unsafe { hip_sys::hipDeviceReset() }.unwrap_err();
        assert_eq!(error.kind(), LoadErrorKind::MissingFunction);
        assert!(
            error
                .to_string()
                .contains("hipDeviceReset is not supported on this platform"),
            "{error}"
        );
    });
}
