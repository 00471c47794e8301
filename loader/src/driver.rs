use std::{fmt, fs::OpenOptions, io, path::Path};

/// Why this process cannot talk to AMD's kernel driver. The text gives the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverProblem {
    /// `/dev/kfd` does not exist.
    Missing,
    /// `/dev/kfd` exists, but this user may not open it.
    PermissionDenied,
    /// Opening `/dev/kfd` failed in another way.
    Unusable(io::ErrorKind),
}

/// Checks that this process can open `/dev/kfd`, through which HIP reaches a card on Linux.
///
/// It explains a HIP that sees no device. On other systems it finds nothing wrong.
///
/// # Errors
///
/// The reason that the device file cannot be opened.
pub fn check_driver() -> Result<(), DriverProblem> {
    if cfg!(target_os = "linux") {
        check_device_file(Path::new("/dev/kfd"))
    } else {
        Ok(())
    }
}

fn check_device_file(path: &Path) -> Result<(), DriverProblem> {
    OpenOptions::new()
        .read(true)
        .write(true)
        .open(path)
        .map(drop)
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => DriverProblem::Missing,
            io::ErrorKind::PermissionDenied => DriverProblem::PermissionDenied,
            other => DriverProblem::Unusable(other),
        })
}

impl fmt::Display for DriverProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str(
                "/dev/kfd does not exist. Load the amdgpu kernel driver on a machine with an AMD GPU; \
                 start a container with --device /dev/kfd --device /dev/dri.",
            ),
            Self::PermissionDenied => f.write_str(
                "this user has no permission to open /dev/kfd. \
                 Run `sudo usermod -aG render,video $USER`, then log in again.",
            ),
            Self::Unusable(cause) => write!(f, "/dev/kfd cannot be opened ({cause}). `sudo dmesg | grep amdgpu` may say why."),
        }
    }
}

impl std::error::Error for DriverProblem {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn each_state_of_the_device_file_is_told_apart() {
        assert_eq!(check_device_file(Path::new("/dev/null")), Ok(()));
        assert_eq!(
            check_device_file(Path::new("/dev/no-such-driver")),
            Err(DriverProblem::Missing)
        );
        assert_eq!(
            check_device_file(Path::new("/dev")),
            Err(DriverProblem::Unusable(io::ErrorKind::IsADirectory))
        );
    }

    #[test]
    fn a_file_that_this_user_may_not_write_is_a_permission_problem() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file()
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o400))
            .unwrap();
        let check = move || {
            // SAFETY: setfsuid has no memory effects. It changes this thread alone, so that the
            // test also holds for root; for other users it fails and changes nothing.
            unsafe { libc::setfsuid(65534) };
            (check_device_file(file.path()), file)
        };
        let (outcome, _file) = std::thread::spawn(check).join().unwrap();
        assert_eq!(outcome, Err(DriverProblem::PermissionDenied));
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("usermod -aG render")
        );
    }
}
