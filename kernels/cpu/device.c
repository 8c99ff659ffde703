#include "kernels/cpu/device.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/memory.h"

/* A host that refuses less than this has run out, and a smaller model would not help. */
#define SMALL_BYTES (64 * MIB)

static void cpu_close(Device *device) {
    CpuDevice *cpu = (CpuDevice *)device;
    if (!cpu)
        return;
    stand_ins_relieve(&cpu->stand_ins);
    free(cpu->team.runs);
    free(cpu->team.cpus);
    free(cpu);
}

static bool set_up_team(Team *team, const DeviceOptions *options, Error *error) {
    if (options->threads < 1)
        return error_set(error, STATUS_INVALID, "a CPU device needs at least 1 thread, not %d",
                         options->threads);
    team->threads = options->threads;
    size_t run_bytes = 2 * sizeof(Run) * team->threads;
    team->runs = memory_checked(aligned_alloc(sizeof(Run), run_bytes), error);
    if (!team->runs)
        return false;
    memset(team->runs, 0, run_bytes);
    if (!options->cpus)
        return true;
    team->cpus = memory_alloc(team->threads, sizeof(int), error);
    if (!team->cpus)
        return false;
    memcpy(team->cpus, options->cpus, team->threads * sizeof(int));
    return true;
}

static Device *cpu_open(const DeviceOptions *options, Error *error) {
    CpuDevice *cpu = memory_alloc(1, sizeof *cpu, error);
    if (!cpu)
        return NULL;
    cpu->base = (Device){&cpu_backend, options->index, options->threads};
    cpu->kernels = cpu_choose_kernels(error);
    cpu->base.int7_inputs = cpu->kernels && cpu->kernels->int7_inputs;
    /* The leader has a stand-in too, since the system takes a moment to forget an ended thread. */
    if (cpu->kernels && set_up_team(&cpu->team, options, error) &&
        (options->threads == 1 || stand_ins_start(&cpu->stand_ins, options->threads, error)))
        return &cpu->base;
    cpu_close(&cpu->base);
    return NULL;
}

static void cpu_adopt_thread(Device *device) {
    CpuDevice *cpu = (CpuDevice *)device;
    stand_ins_relieve(&cpu->stand_ins);
    team_adopt(&cpu->team);
}

typedef struct {
    void (*task)(void *context);
    void *context;
} Task;

static void task_job(const void *arguments, Worker *worker) {
    (void)worker;
    const Task *task = arguments;
    task->task(task->context);
}

static void cpu_on_every_thread(Device *device, void (*task)(void *context), void *context) {
    team_run(&((CpuDevice *)device)->team, task_job, &(Task){task, context});
}

/* mmap refuses a length of 0. */
static size_t mapped_bytes(size_t bytes) {
    return bytes ? bytes : 1;
}

static void *cpu_alloc(Device *device, size_t bytes, Error *error) {
    (void)device;
    void *memory =
        mmap(NULL, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        error_format(error, bytes < SMALL_BYTES ? STATUS_FAILED : STATUS_NO_FIT,
                     "cannot allocate %s of host memory: %m", size_text(bytes).text);
        return NULL;
    }
    (void)madvise(memory, bytes, MADV_HUGEPAGE); /* a hint: some kernels have no huge pages */
    return memory;
}

static void cpu_release(Device *device, void *memory, size_t bytes) {
    (void)device;
    if (memory)
        (void)munmap(memory, mapped_bytes(bytes));
}

static void *cpu_alloc_host(Device *device, size_t bytes, Error *error) {
    (void)device;
    return memory_alloc(bytes, 1, error);
}

static void cpu_release_host(Device *device, void *memory) {
    (void)device;
    free(memory);
}

static bool cpu_copy(Device *device, void *to, const void *from, size_t bytes, Error *error) {
    (void)device, (void)error;
    if (bytes)
        memmove(to, from, bytes);
    return true;
}

/* Every call has done its work when it returns, so there is never anything to wait for. */
static bool cpu_finish(Device *device, Error *error) {
    (void)device, (void)error;
    return true;
}

/* A fence is the time at which it was recorded. */
static Fence *cpu_create_fence(Device *device, Error *error) {
    (void)device;
    return memory_alloc(1, sizeof(int64_t), error);
}

static void cpu_destroy_fence(Device *device, Fence *fence) {
    (void)device;
    free(fence);
}

static bool cpu_record_fence(Device *device, Fence *fence, Error *error) {
    (void)device, (void)error;
    *(int64_t *)fence = clock_ns();
    return true;
}

static bool cpu_time_fences(Device *device, Fence *from, Fence *to, double *seconds, Error *error) {
    (void)device, (void)error;
    *seconds = (double)(*(int64_t *)to - *(int64_t *)from) * 1e-9;
    return true;
}

static bool cpu_wait_fence(Device *device, Fence *fence, int timeout_ms, bool *reached,
                           Error *error) {
    (void)device, (void)fence, (void)timeout_ms, (void)error;
    *reached = true;
    return true;
}

static bool cpu_norm(Device *device, const NormOp *op, Error *error) {
    (void)error;
    CpuDevice *cpu = (CpuDevice *)device;
    team_run(&cpu->team, cpu->kernels->norm, op);
    return true;
}

static bool cpu_attention(Device *device, const AttentionOp *op, Error *error) {
    (void)error;
    CpuDevice *cpu = (CpuDevice *)device;
    team_run(&cpu->team, cpu->kernels->attention, op);
    return true;
}

static void scatter_job(const void *arguments, Worker *worker) {
    const ScatterOp *op = arguments;
    size_t row_bytes = op->width * dtype_bytes(op->dtype);
    int row, end;
    for (worker_share(worker, op->rows, &row, &end); row < end; row++)
        memcpy((char *)op->output + op->slots[row] * row_bytes,
               (const char *)op->input + row * row_bytes, row_bytes);
}

static bool cpu_scatter(Device *device, const ScatterOp *op, Error *error) {
    (void)error;
    team_run(&((CpuDevice *)device)->team, scatter_job, op);
    return true;
}

static bool cpu_select(Device *device, const SelectOp *op, Error *error) {
    (void)error;
    CpuDevice *cpu = (CpuDevice *)device;
    assert(op->scratch.bytes >= cpu_sizes.select_scratch_bytes(
                                    op->rows, op->vocabulary, op->max_candidates, device->threads));
    team_run(&cpu->team, cpu->kernels->select, op);
    return true;
}

const Backend cpu_backend = {
    .name = "cpu",
    .sizes = &cpu_sizes,
    .open = cpu_open,
    .close = cpu_close,
    .adopt_thread = cpu_adopt_thread,
    .on_every_thread = cpu_on_every_thread,
    .alloc = cpu_alloc,
    .release = cpu_release,
    .alloc_host = cpu_alloc_host,
    .release_host = cpu_release_host,
    .upload = cpu_copy,
    .download = cpu_copy,
    .copy = cpu_copy,
    .load_matrix = cpu_load_matrix,
    .finish = cpu_finish,
    .check = cpu_finish,
    .create_fence = cpu_create_fence,
    .destroy_fence = cpu_destroy_fence,
    .record_fence = cpu_record_fence,
    .wait_fence = cpu_wait_fence,
    .create_timed_fence = cpu_create_fence,
    .time_fences = cpu_time_fences,
    .norm = cpu_norm,
    .linear = cpu_linear,
    .head = cpu_head,
    .attention = cpu_attention,
    .scatter = cpu_scatter,
    .select = cpu_select,
    .train = &cpu_train_kernels,
};
