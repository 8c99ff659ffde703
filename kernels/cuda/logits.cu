/* Select: a block finds the best tokens and the sum of exponentials of each chunk of a row, and
 * then a block for each row merges its chunks. */
#include "kernels/cuda/logits.cuh"

#include <cassert>

#include "kernels/cuda/layout.h"

namespace {

constexpr int THREADS = 256, THREAD_TOKENS = SELECT_CHUNK_TOKENS / THREADS;
constexpr int GROUP_THREADS = THREADS / MAX_CANDIDATES;

/* A key above the complement of its token: the better candidate is the greater number, and no two
 * are equal. 0 is no candidate. */
using Entry = uint64_t;

DEVICE Entry make_entry(float key, int token) {
    return key > -INFINITY ? (Entry)ordered_bits(key) << 32 | ~(uint32_t)token : 0;
}

DEVICE float entry_key(Entry entry) {
    return ordered_value((uint32_t)(entry >> 32));
}

DEVICE int entry_token(Entry entry) {
    return (int)~(uint32_t)entry;
}

struct Shared {
    Entry contenders[THREADS], best[MAX_CANDIDATES];
    uint32_t banned[SELECT_CHUNK_TOKENS / 32];
    float spare[MAX_BLOCK_WARPS];
    int contender_count;
};

/* Moves the `wanted` best of `count` contenders to their places in shared.best. */
DEVICE void rank_contenders(Shared &shared, int count, int wanted) {
    if (thread_index() < count) {
        Entry own = shared.contenders[thread_index()];
        int rank = 0;
        for (int i = 0; i < count; i++)
            rank += shared.contenders[i] > own;
        if (own && rank < wanted)
            shared.best[rank] = own;
    }
}

/* Leaves the block's `wanted` best entries in shared.best, where each(visit) visits a thread's.
 *
 * The best of each group of threads give a bar that few entries clear, and only those are ranked.
 * If too many clear it, the ones that found room give a higher bar. */
template <typename Each> DEVICE void find_best(Shared &shared, int wanted, Each each) {
    Entry highest = 0;
    each([&](Entry entry) { highest = Highest()(highest, entry); });
    highest = warp_reduce<GROUP_THREADS>(highest, Highest());
    if (thread_index() % GROUP_THREADS == 0) {
        shared.contenders[thread_index() / GROUP_THREADS] = highest;
        shared.best[thread_index() / GROUP_THREADS] = 0;
    }
    __syncthreads();
    rank_contenders(shared, MAX_CANDIDATES, wanted);

    for (int count = THREADS + 1; count > THREADS && wanted > 1;) {
        __syncthreads();
        if (thread_index() == 0)
            shared.contender_count = 0;
        Entry bar = Highest()(shared.best[wanted - 1], Entry{1});
        __syncthreads();
        each([&](Entry entry) {
            int at = entry >= bar ? atomicAdd(&shared.contender_count, 1) : THREADS;
            if (at < THREADS)
                shared.contenders[at] = entry;
        });
        __syncthreads();
        count = shared.contender_count;
        rank_contenders(shared, min(count, THREADS), wanted);
    }
    __syncthreads();
}

/* A thread's keys: every THREADS-th group of four in the chunk. */
struct ChunkKeys {
    int first_token;
    float at[THREAD_TOKENS];

    static DEVICE int offset(int i) {
        return (i / 4 * THREADS + thread_index()) * 4 + i % 4;
    }

    DEVICE ChunkKeys(const float *logits, int vocabulary, int chunk)
        : first_token(chunk * SELECT_CHUNK_TOKENS) {
#pragma unroll
        for (int i = 0; i < THREAD_TOKENS; i += 4) {
            Floats<4> four = load_logits(logits, first_token + offset(i), vocabulary);
#pragma unroll
            for (int j = 0; j < 4; j++)
                at[i + j] = four.at[j];
        }
    }

    DEVICE ExpSum exp_sum(Shared &shared) const {
        ExpSum own = {-INFINITY, 0};
#pragma unroll
        for (float logit : at)
            own.highest = fmaxf(own.highest, logit);
#pragma unroll
        for (float logit : at)
            own.sum += own.relative(logit);
        return block_exp_sum(own, shared.spare);
    }

    DEVICE void ban(Shared &shared, const int32_t *tokens, int count) {
        if (thread_index() < SELECT_CHUNK_TOKENS / 32)
            shared.banned[thread_index()] = 0;
        __syncthreads();
        for (int i = thread_index(); i < count; i += THREADS) {
            unsigned bit = (unsigned)(tokens[i] - first_token);
            if (bit < SELECT_CHUNK_TOKENS)
                atomicOr(&shared.banned[bit / 32], 1u << bit % 32);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < THREAD_TOKENS; i++)
            if (shared.banned[offset(i) / 32] >> offset(i) % 32 & 1)
                at[i] = -INFINITY;
    }

    DEVICE void draw(uint64_t seed, float lowest_kept) {
#pragma unroll
        for (int i = 0; i < THREAD_TOKENS; i++)
            at[i] = at[i] >= lowest_kept ? at[i] + select_noise(seed, first_token + offset(i))
                                         : -INFINITY;
    }
};

__global__ void __launch_bounds__(THREADS, 4) chunk_kernel(SelectJob job) {
    const SelectOp &op = job.op;
    size_t row = blockIdx.x / job.chunks;
    SelectRule rule = op.rules[row];
    if (rule.candidates == 0)
        return;
    Shared &shared = *shared_memory<Shared>();
    ChunkKeys keys(op.logits + row * op.stride, op.vocabulary, (int)(blockIdx.x % job.chunks));
    if (!needs_editing(rule)) {
        ExpSum sum = keys.exp_sum(shared);
        if (thread_index() == 0)
            job.sums[blockIdx.x] = sum;
        if (rule.banned > 0)
            keys.ban(shared, op.words + rule.edits, rule.banned);
    } else if (rule.sample) {
        keys.draw(rule.seed, job.edited[row].lowest_kept);
    }
    find_best(shared, rule.candidates, [&](auto visit) {
#pragma unroll
        for (int i = 0; i < THREAD_TOKENS; i++)
            visit(make_entry(keys.at[i], keys.first_token + keys.offset(i)));
    });
    if (thread_index() < rule.candidates)
        job.best[(size_t)blockIdx.x * op.max_candidates + thread_index()] =
            shared.best[thread_index()];
}

DEVICE float merge_sums(const ExpSum *sums, int count, Shared &shared) {
    ExpSum own = {-INFINITY, 0};
    for (int i = thread_index(); i < count; i += THREADS)
        own.highest = fmaxf(own.highest, sums[i].highest);
    for (int i = thread_index(); i < count; i += THREADS)
        own.sum += sums[i].sum * own.relative(sums[i].highest);
    return block_exp_sum(own, shared.spare).logarithm();
}

__global__ void __launch_bounds__(THREADS) merge_kernel(SelectJob job) {
    const SelectOp &op = job.op;
    size_t row = blockIdx.x;
    SelectRule rule = op.rules[row];
    if (rule.candidates == 0)
        return;
    Shared &shared = *shared_memory<Shared>();
    bool edited = needs_editing(rule);
    float log_sum_exp = edited ? job.edited[row].log_sum_exp
                               : merge_sums(job.sums + row * job.chunks, job.chunks, shared);
    /* Subtracted ahead of the ranking, because its rounding can make two keys equal. */
    float shift = !edited && rule.normalize ? log_sum_exp : 0;
    const Entry *best = job.best + row * job.chunks * op.max_candidates;
    find_best(shared, rule.candidates, [&](auto visit) {
        for (int chunk = thread_index() / GROUP_THREADS; chunk < job.chunks;
             chunk += MAX_CANDIDATES)
            for (int i = thread_index() % GROUP_THREADS; i < rule.candidates; i += GROUP_THREADS) {
                Entry entry = best[chunk * op.max_candidates + i];
                visit(entry ? make_entry(entry_key(entry) - shift, entry_token(entry)) : 0);
            }
    });

    if (thread_index() >= rule.candidates)
        return;
    Candidate candidate = {-1, -INFINITY, -INFINITY, log_sum_exp};
    if (Entry entry = shared.best[thread_index()]) {
        candidate.token = entry_token(entry);
        candidate.key = entry_key(entry);
        candidate.score =
            rule.sample ? op.logits[row * op.stride + candidate.token] : candidate.key;
    }
    op.output[row * op.max_candidates + thread_index()] = candidate;
}

Kernel<SelectJob> chunks("select/chunks", chunk_kernel), merge("select/merge", merge_kernel);

} // namespace

bool cuda_select(CudaDevice *device, const SelectOp *op, Error *error) {
    SelectScratch at = select_scratch(op->rows, op->vocabulary, op->max_candidates);
    assert(op->scratch.bytes >= at.end);
    char *scratch = (char *)op->scratch.data;
    SelectJob job = {*op, (EditedRow *)scratch, (ExpSum *)(scratch + at.sums),
                     (Entry *)(scratch + at.best), select_chunks(op->vocabulary)};
    unsigned rows = op->rows;
    return select_edit_rows(device, job, error) &&
           launch(device, chunks, {rows * job.chunks, THREADS, sizeof(Shared)}, job, error) &&
           launch(device, merge, {rows, THREADS, sizeof(Shared)}, job, error);
}
