//! With the feature `link`, the system's loader brings in the libraries, and calls need no change.

use rocm::hip::{Device, Module, Stream};
use rocm::loader::{Origin, installation};
use rocm::migraphx::{Argument, DataType, ProgramBuilder, Shape, Target};
use rocm::miopen::Handle;

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

#[test]
fn the_libraries_are_mapped_before_any_call() {
    testkit::isolated(&[], || {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        for library in ["libamdhip64", "libhiprtc", "libMIOpen", "libmigraphx_c"] {
            assert!(maps.contains(library), "{library} is not linked");
        }
        assert_ne!(installation().unwrap().origin(), Origin::System);
    });
}

#[test]
fn hip_hiprtc_and_miopen_run() -> Result {
    let stream = Stream::new(Device::new(0)?)?;
    assert_eq!(stream.download(&stream.upload(&[1, 2, 3])?)?, [1, 2, 3]);
    let module = Module::compile(stream.device(), r#"extern "C" __global__ void idle() {}"#)?;
    assert_eq!(module.kernel_names(), ["idle"]);
    assert_eq!(Handle::new(&stream)?.device(), stream.device());
    Ok(())
}

#[test]
fn migraphx_runs() -> Result {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    let x = main.add_parameter("x", &Shape::new(DataType::F32, &[2])?)?;
    main.add_return(&[main.add_instruction("relu", &[x])?])?;
    let mut program = builder.build()?.compile(Target::Ref)?;
    let results = program.eval([("x", &Argument::from_slice(&[2], &[-1_f32, 2.])?)])?;
    assert_eq!(results[0].to_vec::<f32>()?, [0., 2.]);
    Ok(())
}
