#include "kernels/cuda/streams.h"

#include <initializer_list>

#include "kernels/cuda/poll.h"

/* A transfer goes ahead of queued compute blocks, because another GPU is waiting for it. */
bool streams_create(CudaDevice *gpu, Error *error) {
    int least = 0, greatest = 0;
    return cuda_ok(cudaDeviceGetStreamPriorityRange(&least, &greatest), "reading stream priorities",
                   error) &&
           cuda_ok(cudaStreamCreateWithPriority(&gpu->compute, cudaStreamNonBlocking, least),
                   "creating the compute stream", error) &&
           cuda_ok(cudaStreamCreateWithPriority(&gpu->transfer, cudaStreamNonBlocking, greatest),
                   "creating the transfer stream", error);
}

void streams_destroy(CudaDevice *gpu) {
    for (cudaStream_t stream : {gpu->compute, gpu->transfer}) {
        if (!stream)
            continue;
        cudaStreamSynchronize(stream);
        cudaStreamDestroy(stream);
    }
}

/* Receives are joined to the compute stream. Sends are left out: they wait for another device. */
bool streams_finish(Device *device, Error *error) {
    return cuda_use(device, error) &&
           cuda_device_ok(device, cudaStreamSynchronize(gpu_of(device)->compute), "queued work",
                          error);
}

/* A fault shows on every stream. Asking the compute stream would break a capture in progress. */
bool streams_check(Device *device, Error *error) {
    if (!cuda_use(device, error))
        return false;
    cudaError_t result = cudaStreamQuery(gpu_of(device)->transfer);
    return result == cudaErrorNotReady || cuda_device_ok(device, result, "queued work", error);
}

static cudaEvent_t event_of(Fence *fence) {
    return reinterpret_cast<cudaEvent_t>(fence);
}

static Fence *create_event(Device *device, unsigned flags, Error *error) {
    cudaEvent_t event = nullptr;
    if (!cuda_use(device, error) || !cuda_device_ok(device, cudaEventCreateWithFlags(&event, flags),
                                                    "creating an event", error))
        return nullptr;
    return reinterpret_cast<Fence *>(event);
}

Fence *fence_create(Device *device, Error *error) {
    return create_event(device, cudaEventDisableTiming, error);
}

Fence *fence_create_timed(Device *device, Error *error) {
    return create_event(device, cudaEventDefault, error);
}

void fence_destroy(Device *device, Fence *fence) {
    if (!fence)
        return;
    cuda_use_quietly(device);
    cudaEventDestroy(event_of(fence));
}

bool fence_record(Device *device, Fence *fence, Error *error) {
    return cuda_use(device, error) &&
           cuda_device_ok(device, cudaEventRecord(event_of(fence), gpu_of(device)->compute),
                          "recording an event", error);
}

bool fence_wait(Device *device, Fence *fence, int timeout_ms, bool *reached, Error *error) {
    *reached = false;
    if (!cuda_use(device, error))
        return false;
    Poll poll = poll_start(timeout_ms);
    cudaError_t result;
    do
        result = cudaEventQuery(event_of(fence));
    while (result == cudaErrorNotReady && poll_again(&poll));
    *reached = result == cudaSuccess;
    return result == cudaErrorNotReady || cuda_device_ok(device, result, "queued work", error);
}

bool fence_interval(Device *device, Fence *from, Fence *to, double *seconds, Error *error) {
    float milliseconds = 0;
    bool ok =
        cuda_use(device, error) &&
        cuda_device_ok(device, cudaEventElapsedTime(&milliseconds, event_of(from), event_of(to)),
                       "timing events", error);
    *seconds = milliseconds * 1e-3;
    return ok;
}

static cudaGraphExec_t executable_of(Graph *graph) {
    return reinterpret_cast<cudaGraphExec_t>(graph);
}

/* In the default mode a capture would forbid other threads to wait or allocate. */
bool graph_begin(Device *device, Error *error) {
    gpu_of(device)->weights_changed = true; /* as they may have, before any replay */
    return cuda_use(device, error) &&
           cuda_device_ok(
               device,
               cudaStreamBeginCapture(gpu_of(device)->compute, cudaStreamCaptureModeThreadLocal),
               "starting a graph", error);
}

Graph *graph_end(Device *device, Error *error) {
    cudaStream_t stream = gpu_of(device)->compute;
    cudaGraph_t recording = nullptr;
    cuda_use_quietly(device); /* the recording must end in any case */
    if (!cuda_device_ok(device, cudaStreamEndCapture(stream, &recording), "recording a graph",
                        error))
        return nullptr;
    cudaGraphExec_t executable = nullptr;
    bool built = cuda_device_ok(device, cudaGraphInstantiateWithFlags(&executable, recording, 0),
                                "building a graph", error);
    cudaGraphDestroy(recording);
    if (!built)
        return nullptr;
    /* Otherwise the first launch would take the graph's device memory. */
    if (cuda_device_ok(device, cudaGraphUpload(executable, stream), "uploading a graph", error))
        return reinterpret_cast<Graph *>(executable);
    cudaGraphExecDestroy(executable);
    return nullptr;
}

bool graph_launch(Device *device, Graph *graph, Error *error) {
    return cuda_use(device, error) &&
           cuda_device_ok(device, cudaGraphLaunch(executable_of(graph), gpu_of(device)->compute),
                          "launching a graph", error);
}

void graph_destroy(Device *device, Graph *graph) {
    if (!graph)
        return;
    cuda_use_quietly(device);
    cudaGraphExecDestroy(executable_of(graph));
}
