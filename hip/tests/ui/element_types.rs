// Device bytes must not become a type that has invalid values or owns something.
fn misuse(stream: &hip::Stream) {
    let _ = stream.zeros::<bool>(1);
    let _ = stream.zeros::<&'static u8>(1);
    let _ = stream.zeros::<Box<u8>>(1);
}

fn main() {}
