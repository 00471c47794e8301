//! Safe launches of the kernels in `kernels.hip`.

use std::{ffi::CString, fmt::Debug, ops::Add, ptr::null_mut, sync::OnceLock};

use hip_sys::hipModuleGetFunction;
use rocm::hip::{
    CompileOptions, Device, DeviceBuffer, DeviceSlice, DeviceSliceMut, In, LaunchConfig, Module,
    Out, Pod, Result, Stream,
};

use crate::support::{Outcome, devices, succeeds};

/// An element type for which `add` is instantiated.
pub(crate) trait Number: Pod + Debug + PartialEq + From<u16> + Add<Output = Self> {
    const ADD: &str;
}

macro_rules! numbers {
    ($($type:ty: $add:literal),*) => {
        $(impl Number for $type { const ADD: &str = $add; })*
        const ADD_INSTANCES: &[&str] = &[$($add),*];
    };
}

numbers!(u16: "add<unsigned short>", i32: "add<int>", f32: "add<float>", f64: "add<double>");

/// The kernels loop over their elements, so one shape suits every length.
pub(crate) fn grid() -> LaunchConfig {
    LaunchConfig::new(4, 256)
}

pub(crate) fn one_thread() -> LaunchConfig {
    LaunchConfig::new(1, 1)
}

/// 0, 1, 2, ... as `T`.
pub(crate) fn ramp<T: From<u16>>(len: usize) -> Vec<T> {
    (0..1 << 14).cycle().take(len).map(T::from).collect()
}

pub(crate) struct Kernels(pub Module);

impl Kernels {
    /// Call this before closing a gate: loading a module may wait for the device.
    pub(crate) fn on(device: Device) -> &'static Self {
        static ALL: OnceLock<Vec<Kernels>> = OnceLock::new();
        &ALL.get_or_init(|| Self::load_on_each_device().unwrap())[device.id()]
    }

    fn load_on_each_device() -> Outcome<Vec<Self>> {
        let options = ADD_INSTANCES
            .iter()
            .fold(CompileOptions::new(), |options, add| {
                options.name_expression(*add)
            });
        let mut all: Vec<Self> = Vec::new();
        for device in devices() {
            all.push(Self(match all.last() {
                Some(Self(last)) if last.device().arch()? == device.arch()? => {
                    Module::load(device, last.code())?
                }
                _ => Module::compile_with(device, include_str!("kernels.hip"), &options)?,
            }));
        }
        all.iter().try_for_each(Self::load_every_kernel)?;
        Ok(all)
    }

    /// CUDA loads a kernel at its first look-up, and may wait for the device to do so.
    fn load_every_kernel(&self) -> Outcome {
        let _current = self.0.device().make_current()?;
        for name in self.0.kernel_names() {
            let name = CString::new(name)?;
            // SAFETY: the module is alive, and the pointers are to locals.
            unsafe {
                succeeds(hipModuleGetFunction(
                    &mut null_mut(),
                    self.0.as_raw(),
                    name.as_ptr(),
                ))
            };
        }
        Ok(())
    }

    pub(crate) fn nothing(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the kernel touches no memory.
        unsafe {
            self.0
                .kernel::<()>("nothing")?
                .launch(stream, one_thread(), ())
        }
    }

    pub(crate) fn increment(&self, stream: &Stream, counter: &mut DeviceBuffer<i32>) -> Result<()> {
        assert_eq!(counter.len(), 1);
        let kernel = self.0.kernel::<(Out<i32>,)>("increment")?;
        // SAFETY: the kernel touches the one element.
        unsafe { kernel.launch(stream, one_thread(), (counter,)) }
    }

    pub(crate) fn set<'a>(
        &self,
        stream: &Stream,
        target: impl Into<DeviceSliceMut<'a, i32>>,
        value: i32,
    ) -> Result<()> {
        let target = target.into();
        let n = target.len();
        let kernel = self.0.kernel::<(Out<i32>, i32, usize)>("set")?;
        // SAFETY: the kernel touches `n` elements.
        unsafe { kernel.launch(stream, grid(), (target, value, n)) }
    }

    pub(crate) fn square(
        &self,
        stream: &Stream,
        input: &DeviceBuffer<f32>,
        output: &mut DeviceBuffer<f32>,
    ) -> Result<()> {
        let n = input.len().min(output.len());
        let kernel = self.0.kernel::<(In<f32>, Out<f32>, usize)>("square")?;
        // SAFETY: the kernel touches `n` elements of each buffer.
        unsafe { kernel.launch(stream, grid(), (input, output, n)) }
    }

    pub(crate) fn scale(
        &self,
        stream: &Stream,
        factor: f32,
        input: &DeviceBuffer<f32>,
        output: &mut DeviceBuffer<f32>,
    ) -> Result<()> {
        let n = input.len().min(output.len());
        let kernel = self.0.kernel::<(f32, In<f32>, Out<f32>, usize)>("scale")?;
        // SAFETY: the kernel touches `n` elements of each buffer.
        unsafe { kernel.launch(stream, grid(), (factor, input, output, n)) }
    }

    pub(crate) fn add<'a, T: Number>(
        &self,
        stream: &Stream,
        a: impl Into<DeviceSlice<'a, T>>,
        b: impl Into<DeviceSlice<'a, T>>,
        sum: impl Into<DeviceSliceMut<'a, T>>,
    ) -> Result<()> {
        self.combine(T::ADD, stream, [a.into(), b.into()], sum.into())
    }

    pub(crate) fn subtract(
        &self,
        stream: &Stream,
        a: &DeviceBuffer<i32>,
        b: &DeviceBuffer<i32>,
        difference: &mut DeviceBuffer<i32>,
    ) -> Result<()> {
        self.combine("subtract", stream, [a.into(), b.into()], difference.into())
    }

    fn combine<T: Pod>(
        &self,
        name: &str,
        stream: &Stream,
        [a, b]: [DeviceSlice<T>; 2],
        result: DeviceSliceMut<T>,
    ) -> Result<()> {
        let n = result.len();
        assert_eq!([a.len(), b.len()], [n, n]);
        let kernel = self.0.kernel::<(In<T>, In<T>, Out<T>, usize)>(name)?;
        // SAFETY: `add` and `subtract` touch `n` elements of each slice.
        unsafe { kernel.launch(stream, grid(), (a, b, result, n)) }
    }
}

/// Upstream's stock workload: `c = a + b` over 1,024 elements.
pub(crate) struct VectorAdd<T> {
    pub a: DeviceBuffer<T>,
    pub b: DeviceBuffer<T>,
    pub c: DeviceBuffer<T>,
    kernels: &'static Kernels,
}

impl<T: Number> VectorAdd<T> {
    pub(crate) const LEN: usize = 1024;

    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        let ramp = ramp(Self::LEN + 3);
        Ok(Self {
            a: stream.upload(&ramp[3..])?,
            b: stream.upload(&ramp[..Self::LEN])?,
            c: stream.zeros(Self::LEN)?,
            kernels: Kernels::on(stream.device()),
        })
    }

    pub(crate) fn expected() -> Vec<T> {
        (3..).step_by(2).take(Self::LEN).map(T::from).collect()
    }

    pub(crate) fn launch(&mut self, stream: &Stream) -> Result<()> {
        self.kernels.add(stream, &self.a, &self.b, &mut self.c)
    }

    pub(crate) fn check(&self, stream: &Stream) -> Outcome {
        assert_eq!(stream.download(&self.c)?, Self::expected());
        Ok(())
    }
}
