/* The stream and event calls. */
#include "tests/cudasim/streams.h"

#include <algorithm>

#include "base/clock.h"

struct CUevent_st {
    bool alive;
    cudasim::Gpu *gpu;
    cudasim::Mark mark;
    bool awaited; /* the host has seen the latest record complete */
    bool timed;
    int64_t reached_ns; /* when the host ran the latest record, if timed */
};

namespace cudasim {

Stream &use_stream(cudaStream_t stream) {
    require_current(*alive(stream).gpu);
    return *stream;
}

void require_not_capturing(Stream &stream) {
    if (!stream.capture)
        return;
    stream.capture->invalidated = true;
    refuse(cudaErrorStreamCaptureUnsupported, "not allowed during a graph capture");
}

void require_not_capturing() {
    for (Stream *stream : live_streams()) {
        const std::optional<Capture> &capture = stream->capture;
        if (capture && (capture->mode == cudaStreamCaptureModeGlobal ||
                        capture->thread == std::this_thread::get_id()))
            require_not_capturing(*stream);
    }
}

static CUevent_st &use_event(cudaEvent_t event) {
    require_current(*alive(event).gpu);
    return *event;
}

} // namespace cudasim

using namespace cudasim;

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int /*priority*/) {
    return call(__func__, [&] {
        require(flags == cudaStreamNonBlocking, "only non-blocking streams are simulated");
        Gpu &gpu = current_gpu();
        *pStream = create_handle<Stream>();
        (*pStream)->gpu = &gpu;
        live_streams().push_back(*pStream);
    });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return releasing_call(__func__, [&] {
        require_not_capturing(alive(stream));
        wait(mark_end(*stream));
        stream->alive = false;
        live_streams().erase(std::find(live_streams().begin(), live_streams().end(), stream));
        return stream->gpu;
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return call(__func__, [&] {
        require_not_capturing(use_stream(stream));
        require_not_capturing();
        machine().counters.host_waits++;
        wait(mark_end(*stream));
        throw_if_faulted(*stream->gpu);
    });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    bool reached = false;
    cudaError_t result = call(__func__, [&] {
        require_not_capturing(use_stream(stream));
        require_not_capturing();
        reached = poll(mark_end(*stream));
        throw_if_faulted(*stream->gpu);
    });
    return result == cudaSuccess && !reached ? cudaErrorNotReady : result;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return call(__func__, [&] {
        require_not_capturing(use_stream(stream));
        require(flags == 0, "flags are not simulated");
        Mark mark = alive(event).mark;
        enqueue(*stream, {[] { return true; }, [mark] { return mark.reached(); },
                          [mark] { return mark.stream; }});
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return call(__func__, [&] {
        require(flags == cudaEventDefault || flags == cudaEventDisableTiming,
                "other flags are not simulated");
        Gpu &gpu = current_gpu();
        *event = create_handle<CUevent_st>();
        (*event)->gpu = &gpu;
        (*event)->timed = flags == cudaEventDefault;
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return releasing_call(__func__, [&] {
        alive(event).alive = false;
        return event->gpu;
    });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return call(__func__, [&] {
        require_not_capturing(use_stream(stream));
        if (use_event(event).timed) {
            submit(*stream, {[event] { event->reached_ns = clock_ns(); }});
            machine().counters.timed_events++;
        }
        event->mark = mark_end(*stream);
        event->awaited = false;
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    bool reached = false;
    cudaError_t result = call(__func__, [&] {
        require_not_capturing();
        reached = poll(use_event(event).mark);
        throw_if_faulted(*event->gpu);
        machine().counters.host_waits += reached && !event->awaited;
        event->awaited = reached;
    });
    return result == cudaSuccess && !reached ? cudaErrorNotReady : result;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    return call(__func__, [&] {
        for (cudaEvent_t event : {start, end}) {
            require(use_event(event).timed && event->mark.stream,
                    "the event has no timing, or was never recorded");
            require(event->mark.reached(), "the event has not been reached");
        }
        *ms = (float)((double)(end->reached_ns - start->reached_ns) * 1e-6);
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return call(__func__, [&] {
        require_not_capturing();
        machine().counters.host_waits++;
        wait(use_event(event).mark);
        throw_if_faulted(*event->gpu);
    });
}
