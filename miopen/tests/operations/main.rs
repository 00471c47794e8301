//! Every operation, held to a plain reference on the CPU.

#![forbid(unsafe_code)]

mod activation;
mod batch_norm;
mod convolution;
mod ctc;
mod dropout;
mod environment;
mod fusion;
mod graphs;
mod handle;
mod lrn;
mod pooling;
mod reduction;
mod reference;
mod rnn;
mod softmax;
mod support;
mod tensor;
mod tensor_op;

fn main() -> std::process::ExitCode {
    let subjects = [
        activation::cases,
        batch_norm::cases,
        convolution::cases,
        ctc::cases,
        dropout::cases,
        environment::cases,
        fusion::cases,
        graphs::cases,
        handle::cases,
        lrn::cases,
        pooling::cases,
        reduction::cases,
        rnn::cases,
        softmax::cases,
        support::cases,
        tensor::cases,
        tensor_op::cases,
    ];
    testkit::run_cases(subjects.iter().flat_map(|cases| cases()).collect())
}
