//! `catch/unit/graph`: building, instantiating, launching and updating.

use std::ptr::{null, null_mut};

use hip_sys::*;
use rocm::hip::{ErrorKind, Graph, PinnedBuffer, Stream};

use crate::{
    kernels::{Kernels, VectorAdd, ramp},
    support::*,
};

ports! {
    "graph/hipGraphCreate.cc":
        Raw graph_create_positive_basic,
        Raw graph_create_negative_parameters;
    "graph/hipGraphDestroy.cc": Raw graph_destroy_negative_parameters;
    "graph/hipGraphExecDestroy.cc":
        Raw graph_exec_destroy_negative_parameters,
        Safe graph_exec_destroy_positive_basic;
    "graph/hipGraphInstantiate.cc": Safe graph_instantiate_basic, Raw graph_instantiate_negative;
    "graph/hipGraphLaunch.cc": Safe graph_launch_positive, Raw graph_launch_negative_parameters;
    "graph/hipSimpleGraphWithKernel.cc": Safe graph_simple_graph_with_kernel;
    "graph/hipGraphGetNodes.cc": Safe graph_get_nodes_positive_captured_stream;
    "graph/hipGraphExecUpdate.cc":
        Safe graph_exec_update_functional,
        Safe graph_exec_update_functional_kernel_function_changed,
        Safe graph_exec_update_negative_functional_count_differ_1,
        Safe graph_exec_update_negative_node_type_changed;
    "graph/hipGraphCycle.cc": Raw graph_basic_cyclic_1, Raw graph_basic_cyclic_2;
    "graph/hipGraphAddEmptyNode.cc": Raw graph_add_empty_node_neg_test;
}

fn empty_graph() -> Graph {
    let mut raw = null_mut();
    // SAFETY: the pointer is to a local, and the new graph is ours and uses no memory.
    unsafe {
        succeeds(hipGraphCreate(&mut raw, 0));
        Graph::from_raw(device(), raw)
    }
}

fn graph_create_positive_basic() -> Outcome {
    let graph = empty_graph();
    assert!(!graph.as_raw().is_null());
    assert_eq!(graph.node_count()?, 0);
    Ok(())
}

fn graph_create_negative_parameters() {
    // SAFETY: HIP checks for null, and checks the flags.
    unsafe {
        expect(INVALID_VALUE, hipGraphCreate(null_mut(), 0));
        expect(INVALID_VALUE, hipGraphCreate(&mut null_mut(), 1));
    }
}

fn graph_destroy_negative_parameters() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipGraphDestroy(null_mut())) };
}

fn graph_exec_destroy_negative_parameters() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipGraphExecDestroy(null_mut())) };
}

fn graph_exec_destroy_positive_basic() -> Outcome {
    let stream = Stream::new(device())?;
    let mut data = stream.upload(&[1u8; 1024])?;
    let graph = stream.capture(|| stream.fill(&mut data, 0))?;
    let mut instance = graph.instantiate()?;
    instance.launch(&stream)?;
    drop((graph, instance));
    assert_all(&stream.download(&data)?, 0);
    Ok(())
}

fn graph_instantiate_basic() -> Outcome {
    let graph = Stream::new(device())?.capture(|| Ok(()))?;
    assert!(!graph.instantiate()?.as_raw().is_null());
    Ok(())
}

fn graph_instantiate_negative() {
    let graph = empty_graph();
    // SAFETY: the graph is alive, and HIP checks for null.
    unsafe {
        for (instance, graph) in [
            (null_mut(), graph.as_raw()),
            (&mut null_mut() as *mut _, null_mut()),
        ] {
            expect(
                INVALID_VALUE,
                hipGraphInstantiate(instance, graph, null_mut(), null_mut(), 0),
            );
        }
    }
}

fn graph_launch_positive() -> Outcome {
    let kernels = Kernels::on(device());
    for stream in [Stream::new(device())?, Stream::per_thread(device())?] {
        let mut number = stream.upload(&[5])?;
        let graph = stream.capture(|| {
            kernels.set(&stream, &mut number, 0)?;
            kernels.increment(&stream, &mut number)
        })?;
        let mut instance = graph.instantiate()?;
        drop(graph);
        instance.launch(&stream)?;
        assert_eq!(stream.download(&number)?, [1]);
    }
    Ok(())
}

fn graph_launch_negative_parameters() -> Outcome {
    let created = Stream::new(device())?;
    for stream in [created.as_raw(), hipStreamPerThread] {
        // SAFETY: the stream is alive, and HIP checks for null.
        unsafe { expect(INVALID_VALUE, hipGraphLaunch(null_mut(), stream)) };
    }
    Ok(())
}

fn graph_simple_graph_with_kernel() -> Outcome {
    let (kernels, stream) = (Kernels::on(device()), Stream::new(device())?);
    let values = ramp::<f32>(1024);
    let (input, mut output) = (stream.upload(&values)?, stream.zeros(values.len())?);
    let graph = stream
        .capture(|| (0..25).try_for_each(|_| kernels.scale(&stream, 5.34, &input, &mut output)))?;
    assert_eq!((graph.node_count()?, graph.edge_count()?), (25, 24));
    let mut instance = graph.instantiate()?;
    for _ in 0..10 {
        instance.launch(&stream)?;
        stream.synchronize()?;
    }
    let expected: Vec<_> = values.iter().map(|value| value * 5.34).collect();
    assert_eq!(stream.download(&output)?, expected);
    Ok(())
}

fn graph_get_nodes_positive_captured_stream() -> Outcome {
    let stream = Stream::new(device())?;
    let mut job = VectorAdd::<f32>::new(&stream)?;
    let a = PinnedBuffer::from_slice(device(), &stream.download(&job.a)?)?;
    let b = PinnedBuffer::from_slice(device(), &stream.download(&job.b)?)?;
    let mut c = PinnedBuffer::zeros(device(), a.len())?;
    let graph = stream.capture(|| {
        for (source, target) in [(&a, &mut job.a), (&b, &mut job.b)] {
            stream.fill(&mut *target, 0.0)?;
            stream.copy(source, target)?;
        }
        Kernels::on(device()).nothing(&stream)?;
        job.launch(&stream)?;
        stream.copy(&job.c, &mut c)
    })?;
    let (copies, kernels, fills) = (3, 2, 2);
    assert_eq!(graph.node_count()?, copies + kernels + fills);
    graph.instantiate()?.launch(&stream)?;
    assert_eq!(*c.read()?, VectorAdd::<f32>::expected());
    Ok(())
}

fn graph_exec_update_functional() -> Outcome {
    let stream = Stream::new(device())?;
    let [mut old, mut new] = [(); 2].map(|()| VectorAdd::<i32>::new(&stream).unwrap());
    let mut instance = stream.capture(|| old.launch(&stream))?.instantiate()?;
    instance.update(&stream.capture(|| new.launch(&stream))?)?;
    instance.launch(&stream)?;
    assert_all(&stream.download(&old.c)?, 0);
    new.check(&stream)
}

fn graph_exec_update_functional_kernel_function_changed() -> Outcome {
    let (kernels, stream) = (Kernels::on(device()), Stream::new(device())?);
    let mut job = VectorAdd::<i32>::new(&stream)?;
    let mut instance = stream.capture(|| job.launch(&stream))?.instantiate()?;
    instance.update(&stream.capture(|| kernels.subtract(&stream, &job.a, &job.b, &mut job.c))?)?;
    instance.launch(&stream)?;
    assert_all(&stream.download(&job.c)?, 3);
    Ok(())
}

fn graph_exec_update_negative_functional_count_differ_1() -> Outcome {
    let stream = Stream::new(device())?;
    let mut job = VectorAdd::<i32>::new(&stream)?;
    let mut host = PinnedBuffer::zeros(device(), job.a.len())?;
    let two_copies = stream.capture(|| {
        stream
            .copy(&host, &mut job.a)
            .and(stream.copy(&host, &mut job.b))
    })?;
    let one_copy = stream.capture(|| stream.copy(&job.c, &mut host))?;
    refused(
        ErrorKind::GraphUpdate,
        two_copies.instantiate()?.update(&one_copy),
    );
    Ok(())
}

fn graph_exec_update_negative_node_type_changed() -> Outcome {
    let stream = Stream::new(device())?;
    let mut job = VectorAdd::<i32>::new(&stream)?;
    let copy = stream.capture(|| stream.copy(&job.a, &mut job.c))?;
    // `Stream::fill` is captured as a copy, so the memset node comes from C.
    let c = hip::Access::write(&mut job.c);
    let memset = |queue: &hip::Queue| {
        // SAFETY: the slice is declared, and the size is its own.
        succeeds(unsafe {
            hip::sys::hipMemsetAsync(c.as_ptr(), 0, c.size_in_bytes(), queue.as_raw())
        })
    };
    let fill = stream.capture(|| stream.enqueue(&[c], memset))?;
    refused(ErrorKind::GraphUpdate, copy.instantiate()?.update(&fill));
    Ok(())
}

/// A graph of `N` empty nodes with these dependencies, by index.
fn linked_nodes<const N: usize>(edges: &[(usize, usize)]) -> (Graph, [hipGraphNode_t; N]) {
    let graph = empty_graph();
    let mut nodes = [null_mut(); N];
    // SAFETY: the graph is alive and on this thread only, and the pointers are to locals.
    unsafe {
        for node in &mut nodes {
            succeeds(hipGraphAddEmptyNode(node, graph.as_raw(), null(), 0));
        }
        for &(from, to) in edges {
            succeeds(hipGraphAddDependencies(
                graph.as_raw(),
                &nodes[from],
                &nodes[to],
                1,
            ));
        }
    }
    (graph, nodes)
}

const WITH_A_CYCLE: [(usize, usize); 5] = [(0, 1), (1, 2), (2, 0), (3, 0), (4, 3)];

fn graph_basic_cyclic_1() {
    let (graph, _) = linked_nodes::<6>(&[&WITH_A_CYCLE[..], &[(4, 5)]].concat());
    refused(ErrorKind::InvalidValue, graph.instantiate());
}

fn graph_basic_cyclic_2() -> Outcome {
    let (graph, nodes) = linked_nodes::<5>(&WITH_A_CYCLE);
    // SAFETY: the graph is alive, and has these nodes.
    unsafe {
        succeeds(hipGraphRemoveDependencies(
            graph.as_raw(),
            &nodes[2],
            &nodes[0],
            1,
        ))
    };
    assert_eq!(graph.edge_count()?, 4);
    graph.instantiate()?;
    Ok(())
}

fn graph_add_empty_node_neg_test() {
    let (graph, [node]) = linked_nodes(&[]);
    // SAFETY: the graph is alive and has the node, and HIP checks for null.
    unsafe {
        expect(
            INVALID_VALUE,
            hipGraphAddEmptyNode(null_mut(), graph.as_raw(), &node, 1),
        );
        expect(
            INVALID_VALUE,
            hipGraphAddEmptyNode(&mut null_mut(), null_mut(), &node, 1),
        );
        expect(
            INVALID_VALUE,
            hipGraphAddEmptyNode(&mut null_mut(), graph.as_raw(), null(), 1),
        );
    }
}
