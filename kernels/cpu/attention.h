/* Shares an attention op among threads. */
#pragma once

#include "kernels/cpu/attention_long.h"
#include "kernels/cpu/attention_short.h"
#include "kernels/cpu/team.h"

/* As many as leave every thread some work, evened out over the groups. */
static int heads_per_group(const AttentionOp *op, int threads) {
    int groups = max_int(divide_up(op->heads, MAX_GROUP_HEADS),
                         divide_up(threads, max_int(op->short_spans, 1)));
    return divide_up(op->heads, groups);
}

/* Items are numbered span by span, the long spans first so that small items come last. */
static void attention_job(const void *arguments, const Worker *worker) {
    const AttentionOp *op = arguments;
    int item = worker->thread, first_item = 0;
    for (int i = 0; i < op->long_spans; i++) {
        const Span *span = &op->spans[op->short_spans + i];
        int blocks = divide_up(span->rows, QUERY_BLOCK_ROWS), end = first_item + blocks * op->heads;
        for (; item < end; item = worker_claim(worker))
            attend_long(op, span, (item - first_item) % blocks * QUERY_BLOCK_ROWS,
                        (item - first_item) / blocks);
        first_item = end;
    }
    int heads = heads_per_group(op, worker->threads), groups = divide_up(op->heads, heads);
    for (; item < first_item + op->short_spans * groups; item = worker_claim(worker)) {
        const Span *span = &op->spans[(item - first_item) / groups];
        int first_head = (item - first_item) % groups * heads;
        if (span->rows)
            attend_short(op, span, first_head, min_int(heads, op->heads - first_head));
    }
}
