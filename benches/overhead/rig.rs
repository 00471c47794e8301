//! The device and the kernel that all contenders share.

use std::sync::Arc;

use cudarc::{
    driver::{CudaContext, CudaFunction},
    nvrtc::Ptx,
};
use rocm::hip::{Device, In, Kernel, Module, Out};

use crate::harness::Result;

const SOURCE: &str = r#"
    extern "C" __global__ void add(const float* a, const float* b, float* sum, unsigned n) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) sum[i] = a[i] + b[i];
    }

    extern "C" __global__ void spin(unsigned turns, unsigned* result) {
        unsigned x = *result;
        for (unsigned turn = 0; turn < turns; turn++) x = x * x + turn;
        *result = x;
    }"#;

pub(crate) const BLOCK: u32 = 256;

pub(crate) type Add = Kernel<(In<f32>, In<f32>, Out<f32>, u32)>;

pub(crate) struct Rig {
    pub(crate) device: Device,
    pub(crate) module: Module,
    pub(crate) add: Add,
    /// On NVIDIA only.
    pub(crate) cudarc: Option<Cudarc>,
}

/// cudarc with its defaults, on the same context and the same compiled code.
pub(crate) struct Cudarc {
    pub(crate) context: Arc<CudaContext>,
    pub(crate) add: CudaFunction,
}

impl Rig {
    pub(crate) fn new() -> Result<Self> {
        let device = Device::new(0)?;
        let module = Module::compile(device, SOURCE)?;
        let cudarc = || -> Result<Cudarc> {
            let context = CudaContext::new(device.id())?;
            let add = context
                .load_module(Ptx::from_binary(module.code().as_bytes().to_vec()))?
                .load_function("add")?;
            Ok(Cudarc { context, add })
        };
        let cudarc = device.arch()?.starts_with("sm_").then(cudarc).transpose()?;
        Ok(Self {
            device,
            add: module.kernel("add")?,
            module,
            cudarc,
        })
    }
}
