//! Memory and events between processes.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::{env, thread};

use hip::ipc::{BufferHandle, Event, EventHandle};
use hip::{ErrorKind, GrowableBuffer, MemoryPool, PinnedBuffer, Result, Stream};
use testkit::softgpu;

use crate::support::{Mix, PATIENCE, device, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["ipc" =>
        two_processes_take_turns_with_a_buffer,
        what_cannot_be_shared_is_refused,
    ]
}

/// More than the 32 records that HIP's event has room for.
const ROUNDS: usize = 40;

struct Line(UnixStream);

impl Line {
    fn send(&mut self, bytes: &[u8]) {
        self.0
            .write_all(&[&[bytes.len() as u8], bytes].concat())
            .unwrap();
    }

    /// Work that its own process does not wait for is held for long, so few rounds leave it so.
    fn hand_over(&mut self, stream: &Stream, round: usize) -> Result<()> {
        self.send(&[]);
        if round == 0 || round == ROUNDS - 1 {
            Ok(())
        } else {
            stream.synchronize()
        }
    }

    fn receive(&mut self) -> Vec<u8> {
        let mut len = [0];
        self.0.read_exact(&mut len).unwrap();
        let mut bytes = vec![0; len[0].into()];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }
}

/// The messages say only that an event was recorded. Both processes hold work back, so the result
/// is right only if the events order it.
fn two_processes_take_turns_with_a_buffer() -> Result<()> {
    if let (Ok(role), Ok(socket)) = (env::var("IPC_ROLE"), env::var("IPC_SOCKET")) {
        let line = Line(UnixStream::connect(socket).unwrap());
        line.0.set_read_timeout(Some(PATIENCE)).unwrap();
        return if role == "owner" {
            owner(line)
        } else {
            guest(line)
        };
    }
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    let children = ["owner", "guest"].map(|role| {
        let name = "ipc::two_processes_take_turns_with_a_buffer";
        (Command::new(env::current_exe().unwrap()).args([name, "--exact", "--test-threads=1"]))
            .envs(softgpu::delayed("1"))
            .envs([("IPC_ROLE", role), ("IPC_SOCKET", socket.to_str().unwrap())])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let [a, b] = [(); 2].map(|()| listener.accept().unwrap().0);
    thread::scope(|scope| {
        for (mut from, mut to) in [(&a, &b), (&b, &a)] {
            scope.spawn(move || {
                let _ = std::io::copy(&mut from, &mut to);
                to.shutdown(std::net::Shutdown::Write)
            });
        }
    });
    let printed =
        children.map(|child| String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
    assert!(
        printed.iter().all(|text| text.contains("ok. 1 passed")),
        "{}",
        printed.concat()
    );
    Ok(())
}

fn owner(mut line: Line) -> Result<()> {
    let (stream, mix, event) = (stream(), Mix::load(device())?, Event::new(device())?);
    let (mut buffer, ones) = (stream.upload(&[1; 1100])?, stream.upload(&[1; 1001])?);
    let mut shared = buffer.slice_mut(33..1034)?;
    line.send(&BufferHandle::new(&shared)?.to_bytes());
    line.send(&BufferHandle::new(shared.slice(..0)?)?.to_bytes());
    line.send(&event.handle()?.to_bytes());
    let mut expected = 1;
    for round in 0..ROUNDS {
        mix.launch(&stream, &ones, &ones, &mut shared)?;
        event.record(&stream)?;
        line.hand_over(&stream, round)?;
        line.receive();
        event.hold_back(&stream)?;
        expected = Mix::expected(2, 2, Mix::expected(1, 1, expected));
    }
    let values = stream.download(&buffer)?;
    assert_eq!([values[33], values[1033]], [expected; 2]);
    assert_eq!((values[32], values[1034]), (1, 1));
    event.synchronize()?;
    assert!(event.is_done()?);
    line.send(&[]);
    // The guest has closed its side.
    line.receive();
    Ok(())
}

fn guest(mut line: Line) -> Result<()> {
    let (stream, mix) = (stream(), Mix::load(device())?);
    let (handle, empty) = (
        BufferHandle::from_bytes(&line.receive())?,
        BufferHandle::from_bytes(&line.receive())?,
    );
    // SAFETY: the owner keeps the buffer and the event until our last message, and we take turns.
    let (mut shared, event) = unsafe {
        refused(
            handle.open::<u64>(device()),
            ErrorKind::LengthMismatch,
            "4004 bytes",
        );
        assert!(empty.open::<u32>(device())?.is_empty());
        (
            handle.open::<u32>(device())?,
            EventHandle::from_bytes(&line.receive())?.open(device())?,
        )
    };
    let twos = stream.upload(&[2; 1001])?;
    for round in 0..ROUNDS {
        line.receive();
        event.hold_back(&stream)?;
        mix.launch(&stream, &twos, &twos, &mut shared)?;
        event.record(&stream)?;
        line.hand_over(&stream, round)?;
    }
    line.receive();
    let imports = || softgpu::counters().map(|counters| counters.live_imports);
    assert!(imports().is_none_or(|open| open == 1));
    drop((shared, event));
    assert!(imports().is_none_or(|open| open == 0));
    line.send(&[]);
    Ok(())
}

fn what_cannot_be_shared_is_refused() -> Result<()> {
    crate::growable::require_growth();
    let (stream, event) = (stream(), Event::new(device())?);
    assert!(event.is_done()?);
    event.hold_back(&stream)?;
    let pooled = MemoryPool::new(device())?.zeros::<u8>(&stream, 8)?;
    refused(
        BufferHandle::new(&pooled),
        ErrorKind::NotSupported,
        "Pooled",
    );
    refused(
        BufferHandle::new(&PinnedBuffer::<u8>::zeros(device(), 8)?),
        ErrorKind::NotSupported,
        "Pinned",
    );
    let mut growable = GrowableBuffer::<u8>::reserve(device(), 8)?;
    growable.grow_to(&stream, 8)?;
    refused(
        BufferHandle::new(&growable),
        ErrorKind::InvalidValue,
        "can be shared",
    );

    let buffer = stream.zeros::<u8>(8)?;
    let handle = BufferHandle::new(&buffer)?;
    let bytes = handle.to_bytes();
    assert_eq!(BufferHandle::from_bytes(&bytes)?, handle);
    refused(
        BufferHandle::from_bytes(&bytes[..bytes.len() - 1]),
        ErrorKind::InvalidValue,
        "not a handle",
    );
    refused(
        EventHandle::from_bytes(&bytes),
        ErrorKind::InvalidValue,
        "not a handle",
    );
    // SAFETY: both platforms refuse a process its own handles.
    let own = unsafe {
        [
            handle.open::<u8>(device()).err(),
            event.handle()?.open(device()).err(),
        ]
    };
    assert!(own.iter().all(|error| {
        error
            .as_ref()
            .unwrap()
            .to_string()
            .contains("another process")
    }));
    let capture = stream.capture(|| {
        refused(event.record(&stream), ErrorKind::Capture, "other processes");
        refused(
            event.hold_back(&stream),
            ErrorKind::Capture,
            "other processes",
        );
        Ok::<_, hip::Error>(())
    });
    capture.map(drop)
}
