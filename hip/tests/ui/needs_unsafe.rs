use hip::{Device, DeviceBuffer, Event, Graph, Kernel, LaunchConfig, Module, Stream};
use std::ptr::null_mut;

fn uninitialised_memory(device: Device) {
    let _ = DeviceBuffer::<u8>::uninit(device, 1);
}

fn launch(kernel: &Kernel<()>, stream: &Stream) {
    let _ = kernel.launch(stream, LaunchConfig::new(1, 1), ());
}

fn second_owner(stream: &Stream) {
    let _ = Stream::from_raw(stream.device(), stream.as_raw());
}

fn raw_handles(device: Device) {
    let _ = Event::from_raw(device, null_mut());
    let _ = Graph::from_raw(device, null_mut());
    let _ = DeviceBuffer::<u8>::from_raw(device, null_mut(), 1);
}

fn arbitrary_bytes(device: Device) {
    let _ = Module::from_bytes(device, b"anything");
}

fn main() {}
