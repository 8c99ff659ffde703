/* Chooses which stream runs next, and finds deadlocks. */
#include <chrono>

#include "tests/cudasim/memory.h"
#include "tests/cudasim/streams.h"

namespace cudasim {
namespace {

constexpr uint64_t LONGEST_SLICE = 32;

bool has_work(const Stream &stream) {
    return !stream.queue.empty() && stream.gpu->fault.empty();
}

bool can_run(const Stream &stream) {
    return has_work(stream) && (!stream.queue.front().ready || stream.queue.front().ready());
}

/* Priorities rather than a fair draw: one stream must be able to run far ahead of another. */
Stream *choose_stream() {
    Stream *best = nullptr;
    for (Stream *stream : live_streams())
        if (can_run(*stream) && (!best || stream->priority > best->priority))
            best = stream;
    return best;
}

std::function<bool()> in_one_go(std::function<void()> run) {
    return [run = std::move(run)] { return run(), true; };
}

/* The worst that a dependent launch allows: it sees none of its predecessor's writes. */
void start_successor(std::deque<Work> &queue) {
    if (queue.size() > 1 && queue[0].is_kernel && queue[1].start_early)
        queue[1].advance = in_one_go(queue[1].start_early());
}

void advance(Stream &stream) {
    open_memory(stream.gpu);
    machine().running = stream.gpu;
    start_successor(stream.queue);
    if (stream.queue.front().advance()) {
        stream.queue.pop_front();
        stream.finished++;
    }
    machine().running = nullptr;
    machine().activity++;
}

Stream *blocker_of(const Stream *stream) {
    return stream && has_work(*stream) ? stream->queue.front().blocker() : nullptr;
}

/* With nothing able to run. No later call can undo a cycle, so a slow thread is never blamed. */
void report_cycles() {
    for (Stream *start : live_streams()) {
        std::vector<Stream *> chain;
        for (Stream *next = blocker_of(start); next && chain.size() < live_streams().size();
             next = next == start ? nullptr : blocker_of(next))
            chain.push_back(next);
        if (!chain.empty() && chain.back() == start)
            for (Stream *member : chain)
                fault(*member->gpu, "deadlock: streams wait for each other in a circle; sends "
                                    "and receives must be made in one order on every GPU");
    }
}

bool settled(Mark mark) {
    return mark.reached() || !mark.stream->gpu->fault.empty();
}

/* False if the mark is stuck behind something that no thread has queued yet. */
bool run_slice(Mark mark, uint64_t steps) {
    for (Stream *stream : live_streams())
        stream->priority = draw(UINT32_MAX);
    bool stuck = false;
    for (; steps > 0 && !settled(mark) && !stuck; steps--) {
        Stream *stream = choose_stream();
        stuck = !stream;
        if (stream)
            advance(*stream);
    }
    open_memory(nullptr);
    if (stuck)
        report_cycles();
    return !stuck;
}

} // namespace

std::vector<Stream *> &live_streams() {
    static auto *streams = new std::vector<Stream *>;
    return *streams;
}

Mark mark_end(Stream &stream) {
    return {&stream, stream.finished + stream.queue.size()};
}

void enqueue(Stream &stream, Work work) {
    stream.queue.push_back(std::move(work));
    machine().activity++;
}

void submit(Stream &stream, Node node) {
    if (!stream.capture) {
        Work work;
        work.advance = in_one_go(std::move(node.run));
        work.is_kernel = node.is_kernel;
        work.start_early = std::move(node.start_early);
        enqueue(stream, std::move(work));
        return;
    }
    if (stream.capture->invalidated)
        throw Failure{cudaErrorStreamCaptureInvalidated, "an earlier call spoiled the capture"};
    stream.capture->recording.kernels += node.is_kernel;
    stream.capture->recording.nodes.push_back(std::move(node));
}

bool poll(Mark mark) {
    if (!mark.reached() && draw(4) != 0)
        run_slice(mark, 1 + draw(LONGEST_SLICE));
    return mark.reached();
}

void wait(Mark mark) {
    using Clock = std::chrono::steady_clock;
    uint64_t seen_activity = machine().activity;
    Clock::time_point quiet_since = Clock::now();
    while (!settled(mark)) {
        bool moved = run_slice(mark, 1 + draw(LONGEST_SLICE));
        if (seen_activity != machine().activity) {
            seen_activity = machine().activity;
            quiet_since = Clock::now();
        } else if (Clock::now() - quiet_since > std::chrono::seconds(settings().patience_seconds)) {
            fault(*mark.stream->gpu, "deadlock: a NCCL operation's other half never came");
        }
        if (!settled(mark))
            pause(!moved);
    }
}

void drain(const Gpu *gpu) {
    const std::vector<Stream *> streams = live_streams(); /* other threads change the list */
    for (Stream *stream : streams)
        if (stream->gpu == gpu)
            wait(mark_end(*stream));
}

} // namespace cudasim
