/* Where everything lies in a stage's arena. The planner reads the totals and the executor the
 * offsets, so the plan is the allocation. */
#pragma once

#include "kernels/backend.h"
#include "runtime/model/step.h"

/* What a stage runs on. */
typedef struct {
    const BackendSizes *sizes;
    Dtype dtype;
    int threads;
} Target;

typedef struct {
    int first, end;
} LayerRange;

static inline bool layers_hold(LayerRange layers, int layer) {
    return layer >= layers.first && layer < layers.end;
}

bool layers_take_part(const Program *program, LayerRange layers, Pass pass);

typedef struct {
    size_t offset, bytes;
} Region;

typedef struct {
    Region buffers[BUFFER_COUNT];
    Region scratch, head_scratch;
    Region step, candidates;
    Region mailbox; /* the first of one per lane, back to back; empty in a pipeline of one stage */
    size_t weight_bytes, cache_bytes, activation_bytes, total_bytes;
} Layout;

/* Sizes are additive: a range takes what an empty range does, plus what each of its layers adds.
 * weight_offsets[weight_count] and cache_offsets[layer_count] may be NULL; the entries of the
 * range's layers are filled. */
Layout layout_stage(const Program *program, const Limits *limits, const Target *target,
                    LayerRange layers, bool linked, size_t *weight_offsets, size_t *cache_offsets);

static inline Region layout_mailbox(const Layout *layout, int lane) {
    return (Region){layout->mailbox.offset + lane * layout->mailbox.bytes, layout->mailbox.bytes};
}

/* The residual stream of `rows` tokens: what crosses a link. */
size_t layout_stream_bytes(const Program *program, int rows);

size_t layout_candidate_bytes(const Limits *limits, int rows);
