//! Argument lists that are built at run time.

use hip::{
    Access, ArgList, DeviceBuffer, Dynamic, ErrorKind, Kernel, LaunchConfig, Module, Result, Stream,
};

use crate::support::{Mix, delayed, device, module, refused, require_amd, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["arg_lists" =>
        structs_bytes_and_null_pointers_arrive,
        long_lists_arrive,
        each_launch_is_checked,
        a_buffer_is_not_a_value,
        launches_are_ordered_and_captured,
    ]
}

fn mix(
    kernel: &Kernel<Dynamic>,
    stream: &Stream,
    input: &DeviceBuffer<u32>,
    out: &mut DeviceBuffer<u32>,
) -> Result<()> {
    let (n, mut list) = (out.len(), ArgList::new());
    list.input(input).input(input).output(out);
    list.value(n as u32).value(0u32);
    // SAFETY: the kernel touches the first `n` elements, which the callers' inputs have too.
    unsafe { kernel.launch(stream, LaunchConfig::for_elements(n, 32), &list) }
}

fn structs_bytes_and_null_pointers_arrive() -> Result<()> {
    let (stream, affine) = (stream(), module().kernel::<Dynamic>("affine")?);
    let f = [
        &2f64.to_ne_bytes()[..],
        &0.5f32.to_ne_bytes(),
        &[2, 0, 10, 0],
    ]
    .concat();
    let (mut out, mut list) = (stream.zeros::<f32>(3)?, ArgList::new());
    list.value(100u8).bytes(&f).null().output(&mut out);
    assert_eq!(list.len(), 4);
    // SAFETY: the kernel touches `count` elements, and checks its input for null.
    unsafe { affine.launch(&stream, LaunchConfig::new(1, 32), &list) }?;
    assert_eq!(stream.download(&out)?, [112.5, 112.5, 0.0]);
    let nothing = module().kernel::<Dynamic>("nothing")?;
    // SAFETY: the kernel does nothing.
    unsafe { nothing.launch(&stream, LaunchConfig::new(1, 1), &ArgList::new()) }
}

/// On both sides of the length at which a list moves to the heap, and as long as 4 KiB allow.
fn long_lists_arrive() -> Result<()> {
    let counts = [12, 13, 14, 900];
    let source = counts.map(|count| {
        let parameters = String::from_iter((0..count).map(|i| format!("unsigned v{i}, ")));
        let terms = String::from_iter((0..count).map(|i| format!("h = 31 * h + v{i};")));
        format!(
            r#"extern "C" __global__ void hash_{count}(Five a, {parameters} Five b, const unsigned* in, unsigned* out) {{
                unsigned h = *in + a.v[4] * b.v[0]; {terms} *out = h;
            }}"#
        )
    });
    let source = format!("struct Five {{ unsigned v[5]; }};\n{}", source.join("\n"));
    let (stream, module) = (stream(), Module::compile(device(), &source)?);
    let mut value = stream.upload(&[1u32])?;
    let (in_place, mut list) = (Access::write(&mut value), ArgList::new());
    let mut expected = 1u32;
    for count in counts.into_iter().chain([14, 12]) {
        list.clear();
        list.value([1u32, 2, 3, 4, 5]);
        expected = expected.wrapping_add(5 * 6);
        for i in 0..count {
            list.value(i);
            expected = expected.wrapping_mul(31).wrapping_add(i);
        }
        list.value([6u32, 7, 8, 9, 10]);
        list.buffer(in_place).buffer(in_place);
        let kernel = module.kernel::<Dynamic>(&format!("hash_{count}"))?;
        // SAFETY: one thread reads and writes one element.
        unsafe { kernel.launch(&stream, LaunchConfig::new(1, 1), &list) }?;
    }
    assert_eq!(stream.download(&value)?, [expected]);
    Ok(())
}

fn each_launch_is_checked() -> Result<()> {
    let (stream, kernel) = (stream(), module().kernel::<Dynamic>("mix")?);
    let (input, mut out) = (stream.upload(&[1])?, stream.zeros(1)?);
    // From here on the launches find their buffers in order, and would take the fast path.
    mix(&kernel, &stream, &input, &mut out)?;
    let launch = |list: &ArgList<'_>, words| {
        // SAFETY: no list fits, so nothing runs.
        let launched = unsafe { kernel.launch(&stream, LaunchConfig::new(1, 1), list) };
        refused(launched, ErrorKind::SignatureMismatch, words);
    };
    let mut list = ArgList::new();
    list.input(&input).input(&input).output(&mut out);
    launch(
        list.value(1u32),
        "has 5 parameters, of [8, 8, 8, 4, 4] bytes",
    );
    launch(list.value(0u64), "4 bytes as parameter 5, but the list");
    launch(list.value(0u32), "but the list has 6");
    assert_eq!(stream.download(&out)?, [3]);
    Ok(())
}

fn a_buffer_is_not_a_value() -> Result<()> {
    require_amd("for the kinds of parameters");
    let module = Module::compile(device(), r#"extern "C" __global__ void f(double) {}"#)?;
    let (stream, kernel) = (stream(), module.kernel::<Dynamic>("f")?);
    let (buffer, mut list) = (stream.zeros::<f64>(1)?, ArgList::new());
    list.input(&buffer);
    // SAFETY: the kernel does nothing.
    let launched = unsafe { kernel.launch(&stream, LaunchConfig::new(1, 1), &list) };
    refused(launched, ErrorKind::SignatureMismatch, "takes a value");
    Ok(())
}

fn launches_are_ordered_and_captured() {
    delayed(|| {
        let (streams, kernel) = ([stream(), stream()], module().kernel::<Dynamic>("mix")?);
        let (mut a, mut b) = (streams[0].upload(&[1; 33])?, streams[0].zeros(33)?);
        let graph = streams[1].capture(|| mix(&kernel, &streams[1], &b, &mut a))?;
        let (mut back, mut expected) = (graph.instantiate()?, (1, 0));
        for round in 0..12 {
            mix(&kernel, &streams[round % 2], &a, &mut b)?;
            expected.1 = Mix::expected(expected.0, expected.0, expected.1);
            if round % 3 == 0 {
                back.launch(&streams[1])?;
                expected.0 = Mix::expected(expected.1, expected.1, expected.0);
            }
        }
        assert_eq!(streams[0].download(&b)?, [expected.1; 33]);
        Ok(())
    });
}
