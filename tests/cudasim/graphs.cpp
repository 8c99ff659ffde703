/* Capturing one stream into a graph, and replaying it. */
#include <utility>

#include "tests/cudasim/faults.h"
#include "tests/cudasim/memory.h"

using namespace cudasim;

struct CUgraph_st {
    bool alive;
    Gpu *gpu;
    Recording recording;
};

struct CUgraphExec_st : CUgraph_st {
    size_t device_bytes; /* taken at the upload or the first launch */
};

namespace {

constexpr size_t NODE_BYTES = 10 * KIB;

void upload(CUgraphExec_st &graph, Stream &stream) {
    require_current(*graph.gpu);
    require_not_capturing(stream);
    if (graph.device_bytes)
        return;
    require_no_waiting_transfer();
    size_t bytes = (graph.recording.nodes.size() + 1) * NODE_BYTES;
    charge(*graph.gpu, bytes);
    graph.device_bytes = bytes;
}

} // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return call(__func__, [&] {
        require(!use_stream(stream).capture, "the stream is already capturing",
                cudaErrorIllegalState);
        stream->capture = Capture{std::this_thread::get_id(), mode, false, {}};
    });
}

/* A failure ends the capture too, and gives no graph. */
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    cudaError_t result = releasing_call(__func__, [&] {
        *pGraph = nullptr;
        std::optional<Capture> &running = alive(stream).capture;
        if (!running)
            refuse(cudaErrorIllegalState, "the stream is not capturing");
        require(running->thread == std::this_thread::get_id(), "another thread began the capture",
                cudaErrorStreamCaptureWrongThread);
        Capture capture = std::move(*running);
        running.reset();
        require_current(*stream->gpu);
        if (capture.invalidated)
            throw Failure{cudaErrorStreamCaptureInvalidated, "an earlier call spoiled the capture"};
        *pGraph = create_handle<CUgraph_st>();
        **pGraph = {true, stream->gpu, std::move(capture.recording)};
        return stream->gpu;
    });
    if (result != cudaSuccess && *pGraph)
        *std::exchange(*pGraph, nullptr) = {};
    return result;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags) {
    return call(__func__, [&] {
        require(flags == 0, "flags are not simulated");
        require_current(*alive(graph).gpu);
        *pGraphExec = create_handle<CUgraphExec_st>();
        **pGraphExec = {*graph, 0};
        machine().counters.kernels_per_graph.push_back(graph->recording.kernels);
    });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream) {
    return call(__func__, [&] { upload(alive(graphExec), use_stream(stream)); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    return call(__func__, [&] {
        upload(alive(graphExec), use_stream(stream));
        machine().counters.graph_launches++;
        machine().counters.graph_kernels += graphExec->recording.kernels;
        begin_launch(*stream);
        for (const Node &node : graphExec->recording.nodes)
            submit(*stream, node);
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return releasing_call(__func__, [&] { return std::exchange(alive(graph), {}).gpu; });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return releasing_call(__func__, [&] {
        alive(graphExec).gpu->used_bytes -= graphExec->device_bytes;
        return std::exchange(*graphExec, {}).gpu;
    });
}
