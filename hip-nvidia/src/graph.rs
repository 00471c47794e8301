//! Stream capture and graphs. HIP's statuses, flags and update results have CUDA's values.

use std::{
    ffi::{c_uint, c_ulonglong},
    ptr::{null, null_mut},
};

use cudarc::driver::sys::{CUDA_MEMSET_NODE_PARAMS, CUstreamCaptureMode};
use hip_sys::{
    hipError_t, hipGraph_t, hipGraphExec_t, hipGraphExecUpdateResult, hipGraphNode_t,
    hipGraphNodeType, hipMemsetParams, hipStream_t, hipStreamCaptureMode, hipStreamCaptureStatus,
};

use crate::{
    context::on_current_device,
    cuda::{INVALID_VALUE, Outcome, store},
    status::finish,
};

fn capture_mode(mode: hipStreamCaptureMode) -> Outcome<CUstreamCaptureMode> {
    use CUstreamCaptureMode::*;
    match mode {
        hipStreamCaptureMode::hipStreamCaptureModeGlobal => Ok(CU_STREAM_CAPTURE_MODE_GLOBAL),
        hipStreamCaptureMode::hipStreamCaptureModeThreadLocal => {
            Ok(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        }
        hipStreamCaptureMode::hipStreamCaptureModeRelaxed => Ok(CU_STREAM_CAPTURE_MODE_RELAXED),
        _ => Err(INVALID_VALUE),
    }
}

/// `CUgraphExecUpdateResultInfo`, with room for a result that cudarc's `enum` does not list.
#[repr(C)]
struct UpdateInfo {
    result: hipGraphExecUpdateResult,
    node: hipGraphNode_t,
    from_node: hipGraphNode_t,
}

export! {
    -> hipError_t, through finish {
        fn hipStreamBeginCapture(stream: hipStream_t, mode: hipStreamCaptureMode) {
            on_current_device(|| cu!(cuStreamBeginCapture_v2(stream.cast(), capture_mode(mode)?)))
        }
        fn hipStreamEndCapture(stream: hipStream_t, graph: *mut hipGraph_t) { on_current_device(|| cu!(cuStreamEndCapture(stream.cast(), graph.cast()))) }
        fn hipStreamGetCaptureInfo_v2(stream: hipStream_t, status: *mut hipStreamCaptureStatus, id: *mut c_ulonglong, graph: *mut hipGraph_t, nodes: *mut *const hipGraphNode_t, count: *mut usize) {
            on_current_device(|| cu!(cuStreamGetCaptureInfo_v3(stream.cast(), status.cast(), id, graph.cast(), nodes.cast(), null_mut(), count)))
        }
        fn hipStreamUpdateCaptureDependencies(stream: hipStream_t, nodes: *mut hipGraphNode_t, count: usize, flags: c_uint) {
            on_current_device(|| cu!(cuStreamUpdateCaptureDependencies_v2(stream.cast(), nodes.cast(), null(), count, flags)))
        }
        fn hipGraphDestroy(graph: hipGraph_t) { on_current_device(|| cu!(cuGraphDestroy(graph.cast()))) }
        fn hipGraphGetNodes(graph: hipGraph_t, nodes: *mut hipGraphNode_t, count: *mut usize) {
            on_current_device(|| cu!(cuGraphGetNodes(graph.cast(), nodes.cast(), count)))
        }
        fn hipGraphGetEdges(graph: hipGraph_t, from: *mut hipGraphNode_t, to: *mut hipGraphNode_t, count: *mut usize) {
            on_current_device(|| cu!(cuGraphGetEdges_v2(graph.cast(), from.cast(), to.cast(), null_mut(), count)))
        }
        fn hipGraphNodeGetType(node: hipGraphNode_t, kind: *mut hipGraphNodeType) { on_current_device(|| cu!(cuGraphNodeGetType(node.cast(), kind.cast()))) }
        fn hipGraphMemsetNodeGetParams(node: hipGraphNode_t, parameters: *mut hipMemsetParams) {
            let mut fill = CUDA_MEMSET_NODE_PARAMS { dst: 0, pitch: 0, value: 0, elementSize: 0, width: 0, height: 0 };
            on_current_device(|| cu!(cuGraphMemsetNodeGetParams(node.cast(), &mut fill)))?;
            let CUDA_MEMSET_NODE_PARAMS { pitch, value, width, height, .. } = fill;
            store(parameters, hipMemsetParams { dst: fill.dst as *mut _, elementSize: fill.elementSize, height, pitch, value, width })
        }
        fn hipGraphInstantiateWithFlags(executable: *mut hipGraphExec_t, graph: hipGraph_t, flags: c_ulonglong) {
            on_current_device(|| cu!(cuGraphInstantiateWithFlags(executable.cast(), graph.cast(), flags)))
        }
        fn hipGraphLaunch(executable: hipGraphExec_t, stream: hipStream_t) { on_current_device(|| cu!(cuGraphLaunch(executable.cast(), stream.cast()))) }
        fn hipGraphExecDestroy(executable: hipGraphExec_t) { on_current_device(|| cu!(cuGraphExecDestroy(executable.cast()))) }
        fn hipGraphExecUpdate(executable: hipGraphExec_t, graph: hipGraph_t, node: *mut hipGraphNode_t, result: *mut hipGraphExecUpdateResult) {
            let mut info = UpdateInfo { result: hipGraphExecUpdateResult::hipGraphExecUpdateError, node: null_mut(), from_node: null_mut() };
            let outcome = on_current_device(|| cu!(cuGraphExecUpdate_v2(executable.cast(), graph.cast(), (&raw mut info).cast())));
            store(node, info.node).and(store(result, info.result)).and(outcome)
        }
    }
}
