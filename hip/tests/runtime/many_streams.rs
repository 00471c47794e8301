//! Ordering stays right, and its cost the same, among more streams than a clock has room for.

use hip::{Access, Result, Stream, StreamOptions};

use crate::heap;
use crate::support::{alone, delayed, device};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["many_streams" =>
        passing_a_buffer_along_costs_the_same_at_each_step,
        a_writer_follows_every_reader,
    ]
}

fn streams(count: usize) -> Result<Vec<Stream>> {
    let new = |_| Stream::with_options(device(), StreamOptions::new().non_blocking(true));
    (0..count).map(new).collect()
}

/// What a step keeps is what it has had to copy and search, so the heap stands in for a stopwatch.
fn passing_a_buffer_along_costs_the_same_at_each_step() {
    alone(|| {
        let streams = streams(600)?;
        let mut buffer = streams[0].zeros::<u8>(1)?;
        let mut growth = Vec::new();
        for stretch in streams.chunks(200) {
            let before = heap::live_bytes();
            for stream in stretch {
                stream.enqueue(&[Access::write(&mut buffer)], |_| ())?;
            }
            growth.push(heap::live_bytes() - before);
        }
        assert!(growth[2] <= growth[1] + growth[1] / 10, "{growth:?}");
        Ok(())
    });
}

fn a_writer_follows_every_reader() {
    delayed(|| {
        let streams = streams(150)?;
        let (writer, readers) = streams.split_last().unwrap();
        let (mut source, mut seen) = (writer.upload(&[0u32])?, writer.upload(&[0; 149])?);
        for value in 1..3 {
            writer.fill(&mut source, value)?;
            for (at, reader) in readers.iter().enumerate() {
                reader.copy(&source, seen.slice_mut(at..=at)?)?;
            }
            writer.fill(&mut source, 99)?;
            assert_eq!(writer.download(&source)?, [99]);
            assert_eq!(writer.download(&seen)?, [value; 149]);
        }
        Ok(())
    });
}
