//! Owned views, and one buffer as both input and output.

use hip::{Access, Allocator, Copy2d, ErrorKind, In, LaunchConfig, Out, Result};

use crate::support::{Mix, delayed, device, module, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["shared_buffers" =>
        views_are_cloned_split_and_sent,
        a_launch_works_in_place,
        overlapping_operands_are_refused,
        racing_threads_leave_the_order_intact,
    ]
}

fn views_are_cloned_split_and_sent() {
    delayed(|| {
        let (home, allocator) = (stream(), Allocator::new(device()));
        let whole = allocator.upload(&home, &[1u32, 2, 3, 4])?.into_shared();
        let (head, tail) = whole.split_at(1)?;
        refused(tail.slice(..4), ErrorKind::OutOfBounds, "0..4");
        refused(tail.cast::<u64>(), ErrorKind::InvalidValue, "aligned");
        let (bytes, other) = (tail.slice(1..2)?.cast::<u8>()?, stream());
        let sent = move || other.fill(&bytes, 1).map(|()| other);
        let _other = std::thread::spawn(sent).join().unwrap()?;
        home.copy(&head.clone(), &tail.slice(2..)?)?;
        assert_eq!(home.download(&whole)?, [1, 2, 0x0101_0101, 1]);
        assert!(!head.is_unique());
        drop((whole, tail));
        assert!(head.is_unique() && allocator.usage().used == 512);
        drop(head);
        assert_eq!(allocator.usage().used, 0);
        Ok(())
    });
}

fn a_launch_works_in_place() {
    delayed(|| {
        let (first, second, mix) = (stream(), stream(), Mix::load(device())?);
        let mut buffer = first.upload(&[1u32, 2])?;
        let (input, output) = buffer.in_place();
        mix.launch(&first, input, input, output)?;
        let kernel = module().kernel::<(In<u32>, In<u32>, Out<u32>, u32, u32)>("mix")?;
        let x = buffer.into_shared();
        // SAFETY: each thread reads and writes one element, and there are two.
        let launch =
            |stream| unsafe { kernel.launch(stream, LaunchConfig::new(1, 2), (&x, &x, &x, 2, 0)) };
        [&second, &second, &first]
            .into_iter()
            .try_for_each(launch)?;
        first
            .capture(|| launch(&first))?
            .instantiate()?
            .launch(&second)?;
        assert_eq!(first.download(&x)?, [7776, 2 * 7776]);
        Ok(())
    });
}

fn overlapping_operands_are_refused() -> Result<()> {
    let (stream, kind) = (stream(), ErrorKind::InUse);
    let mut buffer = stream.upload(&[1u8, 2, 3, 4, 5, 6])?;
    let (input, output) = buffer.in_place();
    refused(stream.copy(input, output), kind, "share elements");
    let (input, output) = buffer.in_place();
    let operands = [Access::read(input), Access::write(output)];
    refused(stream.enqueue(&operands, |_| ()), kind, "operands 0 and 1");

    let x = buffer.into_shared();
    refused(stream.copy(&x.slice(..3)?, &x.slice(2..5)?), kind, "share");
    let (head, tail) = x.split_at(3)?;
    let operands = [Access::write(&head), Access::read(&tail), Access::read(&x)];
    refused(stream.enqueue(&operands, |_| ()), kind, "operands 0 and 2");
    stream.enqueue(&operands[..2], |_| ())?;
    stream.enqueue(&operands[1..], |_| ())?;

    // Columns of one matrix interleave without meeting.
    let columns = |width| Copy2d::new(width, 2).source_pitch(3).target_pitch(3);
    refused(
        stream.copy_2d(&x, &x.slice(1..)?, columns(2)),
        kind,
        "share",
    );
    stream.copy_2d(&x, &x.slice(1..)?, columns(1))?;
    assert_eq!(stream.download(&x)?, [1, 1, 3, 4, 4, 6]);
    Ok(())
}

/// Neither call is on record when the other is prepared, so neither waits. Later ones must.
fn racing_threads_leave_the_order_intact() {
    delayed(|| {
        let (first, second) = (stream(), stream());
        let x = first.upload(&[0u32; 2])?.into_shared();
        for (value, view) in [(1, x.clone()), (3, x.slice(1..)?)] {
            for (last, racer) in [(&first, &second), (&second, &first)] {
                first.enqueue(&[Access::write(&view)], |queue| {
                    let race = || second.fill(&view, 100);
                    std::thread::scope(|scope| scope.spawn(race).join().unwrap()).unwrap();
                    // SAFETY: the view is declared, and the size is its own.
                    unsafe {
                        hip::sys::hipMemsetD32Async(
                            view.as_raw().cast(),
                            200,
                            view.len(),
                            queue.as_raw(),
                        )
                    }
                })??;
                last.fill(&view, value)?;
                last.synchronize()?;
                racer.synchronize()?;
                assert_eq!(last.download(&view)?, vec![value; view.len()]);
            }
        }
        Ok(())
    });
}
