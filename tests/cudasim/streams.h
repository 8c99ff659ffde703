/* Simulated streams. Queued work runs only while some host thread waits or polls, and streams take
 * turns in a seeded order, so whatever is not ordered by an event happens in the wrong order. */
#pragma once

#include <optional>
#include <thread>

#include "tests/cudasim/launch.h"
#include "tests/cudasim/machine.h"

namespace cudasim {

using Stream = CUstream_st;

struct Work {
    std::function<bool()> advance; /* true once the work is finished */
    /* Both are empty for work that depends only on its own stream. */
    std::function<bool()> ready;
    std::function<Stream *()> blocker; /* the stream that must move first, where that is known */
    bool is_kernel = false;
    GridStart start_early = nullptr;
};

/* Work that depends only on its own stream, which a graph can hold. */
struct Node {
    std::function<void()> run;
    bool is_kernel = false;
    GridStart start_early = nullptr; /* for a dependent launch: another way to run it */
};

struct Recording {
    std::vector<Node> nodes;
    long kernels;
};

struct Capture {
    std::thread::id thread;
    cudaStreamCaptureMode mode;
    bool invalidated;
    Recording recording;
};

} // namespace cudasim

struct CUstream_st {
    bool alive;
    cudasim::Gpu *gpu;
    std::deque<cudasim::Work> queue;
    uint64_t finished; /* pieces of work so far */
    uint64_t priority;
    std::optional<cudasim::Capture> capture;
};

namespace cudasim {

/* The point after all that was queued on a stream at some moment. */
struct Mark {
    Stream *stream;
    uint64_t position;
    bool reached() const {
        return !stream || stream->finished >= position;
    }
};

std::vector<Stream *> &live_streams();

/* A live stream of the current GPU. */
Stream &use_stream(cudaStream_t stream);

Mark mark_end(Stream &stream);
void enqueue(Stream &stream, Work work);
/* Queues the node, or records it if the stream is capturing. */
void submit(Stream &stream, Node node);

/* Does some work, or none, and says whether the mark is reached. */
bool poll(Mark mark);
/* Returns once the mark is reached or its GPU has faulted. */
void wait(Mark mark);
void drain(const Gpu *gpu);

/* For calls that a capture forbids: to this thread, or on this stream. Either spoils the capture.
 */
void require_not_capturing();
void require_not_capturing(Stream &stream);

} // namespace cudasim
