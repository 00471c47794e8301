// Safe code has no way to ask for these.
fn reset_under_live_objects(device: hip::Device) {
    device.reset();
}

fn asynchronous_copy_to_a_borrowed_slice(stream: &hip::Stream, source: &hip::DeviceBuffer<u8>, host: &mut [u8]) {
    let _ = stream.copy(source, host);
}

fn host_view_of_device_memory(buffer: &hip::DeviceBuffer<u8>) {
    let _ = buffer.to_vec();
}

fn attribute_that_overflows_its_int(device: hip::Device) {
    let _ = device.attribute(hip::sys::hipDeviceAttribute_t::hipDeviceAttributeHdpMemFlushCntl);
}

fn main() {}
