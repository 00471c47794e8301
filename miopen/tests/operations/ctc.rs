use miopen::{CtcLoss, CtcTarget, ErrorKind, Result, Tensor};
use testkit::{Trial, cases};

use crate::reference::{Array, indices};
use crate::softmax;
use crate::support::{Gpu, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["ctc" => losses_and_gradients, impossible_targets, short_buffers]
}

const BLANK: usize = 1;

/// Sums over every path, which is the definition and owes nothing to the usual recurrence.
fn reference(logits: &Array, targets: &[(&[usize], usize)]) -> Array {
    let probabilities = softmax::reference(logits, 2);
    Array::from_fn(&[targets.len()], |index| {
        let (labels, steps) = targets[index[0]];
        let says_labels = |path: &Vec<usize>| {
            path.chunk_by(usize::eq)
                .map(|run| &run[0])
                .filter(|&&class| class != BLANK)
                .eq(labels)
        };
        let probability = |path: Vec<usize>| {
            (0..steps)
                .map(|t| probabilities.at(&[t, index[0], path[t]]))
                .product::<f64>()
        };
        -indices(&vec![logits.dims[2]; steps])
            .filter(says_labels)
            .map(probability)
            .sum::<f64>()
            .ln()
    })
}

fn losses_and_gradients() -> Result<()> {
    let (gpu, logits) = (Gpu::new(), Array::random(&[4, 3, 3], 1));
    let targets = [(&[0, 2][..], 4), (&[2, 2], 3), (&[0], 2)];
    let input = gpu.put::<f32>(&logits);
    let (mut losses, mut gradients) = (
        gpu.blank(&describe::<f32>(&[3])),
        gpu.blank(input.descriptor()),
    );
    let given = targets.map(|(labels, steps)| CtcTarget::new(labels).steps(steps));

    CtcLoss::new().blank(BLANK).compute(
        &gpu.handle,
        &input,
        &given,
        &mut losses,
        &mut gradients,
    )?;
    gpu.expect("losses", &losses, &reference(&logits, &targets));
    gpu.expect(
        "gradients",
        &gradients,
        &logits.gradient(|logits| reference(logits, &targets).values.iter().sum()),
    );
    Ok(())
}

fn impossible_targets() -> Result<()> {
    let gpu = Gpu::new();
    let zeros = |dims: &[usize]| Tensor::<f32>::zeros(&gpu.stream, dims);
    let (logits, mut losses, mut gradients) =
        (zeros(&[2, 1, 3])?, zeros(&[1])?, zeros(&[2, 1, 3])?);
    let mut compute = |loss: CtcLoss, target| {
        loss.compute(&gpu.handle, &logits, &[target], &mut losses, &mut gradients)
    };
    let (loss, invalid) = (CtcLoss::new(), ErrorKind::InvalidValue);

    refused(compute(loss, CtcTarget::new(&[3])), invalid, &["label 3"]);
    refused(compute(loss, CtcTarget::new(&[0])), invalid, &["label 0"]);
    refused(
        compute(loss, CtcTarget::new(&[1, 1])),
        invalid,
        &["takes 3 steps"],
    );
    refused(
        compute(loss, CtcTarget::new(&[1]).steps(3)),
        invalid,
        &["has 3 steps"],
    );
    refused(
        compute(loss.blank(3), CtcTarget::new(&[1])),
        invalid,
        &["blank is 3"],
    );
    refused(
        compute(loss, CtcTarget::new(&[])),
        ErrorKind::NotSupported,
        &["no labels"],
    );

    let _capture = gpu.stream.begin_capture()?;
    refused(
        compute(loss, CtcTarget::new(&[1])),
        ErrorKind::Capture,
        &["CTC loss"],
    );
    Ok(())
}

fn short_buffers() {
    let (gpu, targets) = (Gpu::new(), [CtcTarget::new(&[1]); 2]);
    gpu.refuses_short(
        [&[3, 2, 3], &[2], &[3, 2, 3]],
        |[logits, losses, gradients]| {
            CtcLoss::new().compute(&gpu.handle, &*logits, &targets, losses, gradients)
        },
    );
}
