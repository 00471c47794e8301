use hip::{DeviceBuffer, GlobalBuffer, PinnedBuffer, Stream};

fn copy_into_what_the_host_reads(stream: &Stream, source: &DeviceBuffer<u8>, pinned: &mut PinnedBuffer<u8>) {
    let view = pinned.read().unwrap();
    let _ = stream.copy(source, &mut *pinned);
    println!("{view:?}");
}

fn view_outlives_buffer(stream: &Stream, buffer: DeviceBuffer<u8>) {
    let view = buffer.as_slice();
    drop(buffer);
    let _ = stream.download(view);
}

fn overlapping_copy(stream: &Stream, mut buffer: DeviceBuffer<u8>) {
    let _ = stream.copy(buffer.slice(..2).unwrap(), buffer.slice_mut(1..3).unwrap());
}

fn global_written_through_a_shared_reference(global: &GlobalBuffer<u8>) {
    let _ = global.as_mut_slice();
}

fn main() {}
