fn send(_: impl Send) {}

fn capture_ends_on_another_thread(stream: &hip::Stream) {
    send(stream.begin_capture().unwrap());
}

fn callback_borrows_the_stack(stream: &hip::Stream) {
    let local = 1;
    let _ = stream.callback(|| println!("{local}"));
}

fn main() {}
