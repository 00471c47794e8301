//! `catch/unit/module`.

use std::{
    fmt::Debug,
    fs,
    ptr::{null, null_mut},
};

use hip_sys::*;
use rocm::hip::{Attribute, ErrorKind, LaunchConfig, Module, Out, Pod, Stream};
use tempfile::NamedTempFile;

use crate::{
    kernels::{Kernels, VectorAdd, one_thread},
    support::*,
};

ports! {
    "module/hipModuleLoad.cc":
        Safe module_load_positive_basic,
        Safe module_load_negative_parameters,
        Safe module_load_negative_load_from_a_file_that_is_not_a_module;
    "module/hipModuleLoadData.cc":
        Safe module_load_data_positive_basic,
        Raw module_load_data_negative_parameters,
        Safe module_load_data_negative_image_is_an_empty_string;
    "module/hipModuleUnload.cc": Raw module_unload_negative_module_is_nullptr;
    "module/hipModule.cc": Safe module_functional;
    "module/hipModuleGetFunction.cc":
        Safe module_get_function_positive_basic,
        Safe module_get_function_negative_parameters;
    "module/hipModuleGetGlobal.cc":
        Safe module_get_global_positive_basic,
        Raw module_get_global_positive_parameters,
        Safe module_get_global_negative_parameters;
    "module/hipFuncGetAttribute.cc":
        Safe func_get_attribute_positive_basic,
        Raw func_get_attribute_negative_parameters;
    "module/hipModuleLaunchKernel.cc":
        Safe module_launch_kernel_positive_basic,
        Safe module_launch_kernel_positive_parameters,
        Safe module_launch_kernel_negative_parameters;
    "module/hipModuleLaunchCooperativeKernel.cc":
        Safe module_launch_cooperative_kernel_positive_basic;
}

fn module() -> &'static Module {
    &Kernels::on(device()).0
}

fn load_through_a_file(contents: &[u8]) -> rocm::hip::Result<Module> {
    let file = NamedTempFile::with_suffix(".code").unwrap();
    fs::write(&file, contents).unwrap();
    // SAFETY: callers pass the compiler's output, or text, which is refused.
    unsafe { Module::from_file(device(), &file) }
}

fn writes_42(module: Module) -> Outcome {
    let stream = Stream::new(device())?;
    let mut result = stream.zeros(1)?;
    Kernels(module).set(&stream, &mut result, 42)?;
    assert_eq!(stream.download(&result)?, [42]);
    Ok(())
}

fn module_load_positive_basic() -> Outcome {
    writes_42(load_through_a_file(module().code().as_bytes())?)
}

fn module_load_negative_parameters() {
    for path in ["", "non existent file"] {
        // SAFETY: there is no such file.
        refused(ErrorKind::Io, unsafe { Module::from_file(device(), path) });
    }
}

fn module_load_negative_load_from_a_file_that_is_not_a_module() {
    refused(
        ErrorKind::InvalidImage,
        load_through_a_file(b"This is not a module!\n"),
    );
}

fn module_load_data_positive_basic() -> Outcome {
    // SAFETY: the bytes are the compiler's output.
    writes_42(unsafe { Module::from_bytes(device(), module().code().as_bytes()) }?)
}

fn module_load_data_negative_parameters() {
    let image = module().code().as_bytes().as_ptr().cast();
    // SAFETY: HIP checks for null.
    unsafe {
        expect(INVALID_VALUE, hipModuleLoadData(null_mut(), image));
        expect(INVALID_VALUE, hipModuleLoadData(&mut null_mut(), null()));
    }
}

fn module_load_data_negative_image_is_an_empty_string() {
    // SAFETY: what is not a code object is refused.
    refused(ErrorKind::InvalidImage, unsafe {
        Module::from_bytes(device(), b"\0")
    });
}

fn module_unload_negative_module_is_nullptr() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_HANDLE, hipModuleUnload(null_mut())) };
}

fn module_functional() -> Outcome {
    let stream = Stream::new(device())?;
    let mut job = VectorAdd::<f32>::new(&stream)?;
    let reloaded = Kernels(Module::load(device(), module().code())?);
    reloaded.add(&stream, &job.a, &job.b, &mut job.c)?;
    drop((reloaded, stream));
    job.check(&Stream::null(device())?)
}

fn module_get_function_positive_basic() -> Outcome {
    assert!(!module().kernel::<()>("nothing")?.as_raw().is_null());
    Ok(())
}

fn module_get_function_negative_parameters() {
    for name in ["", "NonExistentKernel", "not_a_kernel"] {
        refused(ErrorKind::NotFound, module().kernel::<()>(name));
    }
}

fn module_get_global_positive_basic() -> Outcome {
    fn check<T: Pod + PartialEq + Debug + From<u8>>(c_type: &str) -> Outcome {
        let stream = Stream::new(device())?;
        let mut addresses = stream.zeros(2)?;
        let report = module().kernel::<(Out<usize>,)>(&format!("{c_type}_addresses"))?;
        // SAFETY: the kernel writes two addresses.
        unsafe { report.launch(&stream, one_thread(), (&mut addresses,)) }?;
        let addresses = stream.download(&addresses)?;
        for ((suffix, len), address) in [("var", 1), ("arr", 5)].into_iter().zip(addresses) {
            let mut global = module().global::<T>(&format!("{c_type}_{suffix}"))?;
            assert_eq!((global.len(), global.as_raw().addr()), (len, address));
            stream.copy_from_host(&vec![42.into(); len], &mut global)?;
            assert_all(&stream.download(&global)?, 42.into());
        }
        Ok(())
    }
    check::<i32>("int")?;
    check::<f32>("float")?;
    check::<u8>("char")?;
    check::<f64>("double")
}

fn module_get_global_positive_parameters() {
    let (module, name) = (module().as_raw(), c"int_var".as_ptr());
    let (mut address, mut bytes) = (null_mut(), 0);
    // SAFETY: the module is alive, and each result is optional.
    unsafe {
        succeeds(hipModuleGetGlobal(null_mut(), &mut bytes, module, name));
        succeeds(hipModuleGetGlobal(&mut address, null_mut(), module, name));
    }
}

fn module_get_global_negative_parameters() {
    refused(ErrorKind::NotFound, module().global::<i32>("dummy"));
}

fn func_get_attribute_positive_basic() -> Outcome {
    let attributes = module().kernel::<()>("nothing")?.attributes();
    let properties = device().properties()?;
    assert_eq!(
        attributes.max_threads_per_block,
        properties.max_threads_per_block()
    );
    assert_eq!(attributes.static_shared_memory, 0);
    Ok(())
}

fn func_get_attribute_negative_parameters() -> Outcome {
    let kernel = module().kernel::<()>("nothing")?;
    let (kernel, unknown) = (kernel.as_raw(), hipFunction_attribute(!0));
    let version = hipFunction_attribute::HIP_FUNC_ATTRIBUTE_BINARY_VERSION;
    // SAFETY: the kernel is alive, and HIP checks for null and checks the attribute.
    unsafe {
        expect(
            INVALID_VALUE,
            hipFuncGetAttribute(null_mut(), version, kernel),
        );
        expect(INVALID_VALUE, hipFuncGetAttribute(&mut 0, unknown, kernel));
        expect(
            INVALID_HANDLE,
            hipFuncGetAttribute(&mut 0, version, null_mut()),
        );
    }
    Ok(())
}

fn module_launch_kernel_positive_basic() -> Outcome {
    Kernels::on(device()).nothing(&Stream::null(device())?)?;
    writes_42(module().clone())
}

fn threads_launched(config: LaunchConfig) -> rocm::hip::Result<u32> {
    let stream = Stream::null(device())?;
    let mut counter = stream.zeros(1)?;
    let kernel = module().kernel::<(Out<u32>,)>("increment")?;
    // SAFETY: each thread adds to the one element atomically.
    unsafe { kernel.launch(&stream, config, (&mut counter,)) }?;
    Ok(stream.download(&counter)?[0])
}

fn along(axis: usize, size: u32) -> [u32; 3] {
    std::array::from_fn(|i| if i == axis { size } else { 1 })
}

fn module_launch_kernel_positive_parameters() -> Outcome {
    let most = device().properties()?.max_block_dim();
    for (axis, size) in most.into_iter().enumerate() {
        assert_eq!(
            threads_launched(LaunchConfig::new(1, along(axis, size)))?,
            size
        );
        assert_eq!(
            threads_launched(LaunchConfig::new(along(axis, 65_535), 1))?,
            65_535
        );
    }
    Ok(())
}

fn module_launch_kernel_negative_parameters() -> Outcome {
    let properties = device().properties()?;
    let too_much_shared = properties.shared_memory_per_block() + 1;
    let mut configs = vec![
        LaunchConfig::new(1, (32, 32, 2)),
        one_thread().shared_memory(too_much_shared),
    ];
    for axis in 0..3 {
        configs.extend([
            LaunchConfig::new(along(axis, 0), 1),
            LaunchConfig::new(1, along(axis, 0)),
            LaunchConfig::new(along(axis, properties.max_grid_dim()[axis] + 1), 1),
            LaunchConfig::new(1, along(axis, properties.max_threads_per_block() + 1)),
        ]);
    }
    for config in configs {
        refused(ErrorKind::InvalidConfiguration, threads_launched(config));
    }
    Ok(())
}

fn module_launch_cooperative_kernel_positive_basic() -> Outcome {
    need(Attribute::CooperativeLaunch);
    let stream = Stream::new(device())?;
    let mut counter = stream.zeros(1)?;
    let kernel = module().kernel::<(Out<i32>,)>("increment")?;
    // SAFETY: each thread adds to the one element atomically.
    unsafe { kernel.launch_cooperative(&stream, LaunchConfig::new((2, 2), 1), (&mut counter,)) }?;
    assert_eq!(stream.download(&counter)?, [4]);
    Ok(())
}
