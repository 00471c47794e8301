//! A report on what this process can use.

use std::fmt;

use rocm_loader::{Component, DriverProblem, Installation, Library};

/// What [`diagnose`] found. Print it for the whole report, with a remedy for each problem.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    installation: Result<&'static Installation, rocm_loader::Error>,
    libraries: Vec<(Component, Result<&'static Library, rocm_loader::Error>)>,
    devices: hip::Result<Vec<hip::Properties>>,
    driver: Result<(), DriverProblem>,
    on_nvidia: bool,
}

/// Looks for ROCm, loads the libraries of the enabled features and lists the devices. It never
/// fails or panics.
///
/// ```
/// let diagnosis = rocm::diagnose();
/// if !diagnosis.is_usable() {
///     eprintln!("{diagnosis}");
/// }
/// ```
pub fn diagnose() -> Diagnosis {
    let amd_hip = hip::sys::library();
    let on_nvidia = amd_hip
        .as_ref()
        .is_err_and(|error| error.kind() == rocm_loader::ErrorKind::OtherPlatform);
    let components = if amd_hip.is_ok() { crate::ENABLED } else { &[] };
    Diagnosis {
        installation: amd_hip.and_then(|_| rocm_loader::installation()),
        libraries: components
            .iter()
            .map(|&component| (component, rocm_loader::open(component)))
            .collect(),
        devices: hip::Device::all()
            .and_then(|all| all.into_iter().map(hip::Device::properties).collect()),
        driver: rocm_loader::check_driver(),
        on_nvidia,
    }
}

impl Diagnosis {
    /// Whether HIP works and sees a device.
    pub fn is_usable(&self) -> bool {
        !self.devices().is_empty()
    }

    /// The devices that HIP sees, in order.
    pub fn devices(&self) -> &[hip::Properties] {
        self.devices.as_deref().unwrap_or_default()
    }

    /// The library, if it is installed and loads. One that no enabled feature uses is loaded now.
    pub fn library(&self, component: Component) -> Option<&'static Library> {
        self.installation.as_ref().ok()?;
        rocm_loader::open(component).ok()
    }

    fn write_libraries(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (component, library) in &self.libraries {
            match library {
                Ok(library) => {
                    let version = library
                        .version()
                        .map_or("unknown".into(), |version| version.to_string());
                    writeln!(
                        f,
                        "  {component:<9} {version:<10} {}",
                        library.path().display()
                    )?;
                }
                Err(error) => writeln!(f, "  {component:<9} {error}")?,
            }
        }
        Ok(())
    }

    fn write_devices(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.devices, self.driver) {
            (Ok(devices), _) if !devices.is_empty() => {
                f.write_str("Devices:")?;
                devices.iter().enumerate().try_for_each(|(id, device)| {
                    let gib = device.total_memory() as f64 / f64::from(1 << 30);
                    let (name, arch, count) = (device.name(), device.arch(), device.multiprocessor_count());
                    write!(f, "\n  {id}: {name} ({arch}), {count} multiprocessors, {gib:.1} GiB")
                })
            }
            (Err(error), _) => write!(f, "No device can be used: {error}"),
            (Ok(_), Err(problem)) if !self.on_nvidia => write!(f, "HIP sees no device: {problem}"),
            (Ok(_), _) => f.write_str(
                "HIP sees no device. Check that this version supports the card, and that HIP_VISIBLE_DEVICES, \
                 ROCR_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES does not hide it.",
            ),
        }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.installation {
            Ok(installation) => writeln!(f, "ROCm, {}:", installation.origin())?,
            Err(_) if self.on_nvidia => writeln!(
                f,
                "HIP runs on its NVIDIA platform, without MIOpen and MIGraphX's gpu target."
            )?,
            Err(error) => return write!(f, "{error}"),
        }
        self.write_libraries(f)?;
        self.write_devices(f)
    }
}
