//! Handles leave through `into_raw` alive, and come back through `from_raw`.

use hip::{Allocator, DeviceBuffer, Event, Graph, GraphExec, MemoryPool, PinnedBuffer, Stream};

use crate::support::{delayed, device, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["raw_handles" => every_handle_makes_the_round_trip]
}

fn every_handle_makes_the_round_trip() {
    delayed(|| {
        let (device, writer) = (device(), stream());
        let (mut buffer, mut pinned) = (writer.zeros::<u32>(2)?, PinnedBuffer::zeros(device, 2)?);
        writer.fill(&mut buffer, 3)?;
        writer.copy(&buffer, &mut pinned)?;
        let (event, allocator) = (stream().record_event()?, Allocator::new(device));
        // SAFETY: each handle is taken over once, after it has been given up.
        unsafe {
            let stream = Stream::from_raw(device, stream().into_raw());
            let buffer = DeviceBuffer::from_raw(device, buffer.into_raw(), 2);
            assert_eq!(stream.download(&buffer)?, [3, 3]);
            let pinned = PinnedBuffer::from_raw_host(device, pinned.into_raw(), 2);
            assert_eq!(pinned.to_vec()?, [3, 3]);
            Event::from_raw(device, event.into_raw()).synchronize()?;
            let pool = MemoryPool::from_raw(device, MemoryPool::new(device)?.into_raw());
            let mut target = pool.zeros(&stream, 2)?;

            let graph = stream.capture(|| stream.copy(&buffer, &mut target))?;
            drop(buffer);
            let graph = Graph::from_raw(device, graph.into_raw());
            GraphExec::from_raw(&graph, graph.instantiate()?.into_raw()).launch(&stream)?;
            assert_eq!(stream.download(&target)?, [3, 3]);

            let block = allocator.upload(&stream, &[8u8])?.into_raw();
            assert_ne!(allocator.zeros(&stream, 1)?.as_raw(), block);
            drop(allocator);
            assert_eq!(
                stream.download(&DeviceBuffer::borrow_raw(device, block, 1))?,
                [8]
            );
        }
        Ok(())
    });
}
