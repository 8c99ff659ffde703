#include "runtime/train/named.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "runtime/checkpoint/adapter.h"
#include "runtime/execute/weight_parts.h"

#define CHUNK_BYTES ((size_t)8 << 20) /* in the trainer's order, and as much in the tensors' */

/* A weight whose parts are the tensors. Each of an adapter's matrices has one for each part of its
 * base. */
static Weight stacking_of(const Trainee *trainee, int index) {
    const Role *role = &trainee->roles[index];
    const Weight *own = &trainee->program->weights[index];
    if (role->origin == ORIGIN_CHECKPOINT)
        return *own;
    Weight stacking = trainee->program->weights[role->base];
    int rank = trainee->method.adapter_rank;
    stacking.transposed = false;
    if (role->origin == ORIGIN_ADAPTER_UP) {
        stacking.inputs = rank;
        return stacking;
    }
    stacking.paired_outputs = 0;
    stacking.outputs = stacking.part_count * rank;
    for (int part = 0; part < stacking.part_count; part++)
        stacking.parts[part].outputs = rank;
    return stacking;
}

static bool is_same_table(const Weight *a, const Weight *b) {
    return a->kind == WEIGHT_DISTANCES && strcmp(a->parts->name, b->parts->name) == 0;
}

static void name_part(const Trainee *trainee, int index, const char *part, NamedTensor *tensor) {
    const Program *program = trainee->program;
    const Family *family = program->description.family;
    Origin origin = trainee->roles[index].origin;
    FullName full = weight_full_name(family, part);
    if (index == program->passes[PASS_DECODE].embedding) {
        char own[WEIGHT_NAME_BYTES];
        snprintf(own, sizeof own, "%s.weight", family->decoder.embedding);
        full = weight_full_name(family, trainee->method.ties.stacks ? *family->tied_names : own);
    }
    if (origin == ORIGIN_CHECKPOINT)
        snprintf(tensor->name, sizeof tensor->name, "%s", full.text);
    else
        snprintf(tensor->name, sizeof tensor->name, ADAPTER_PREFIX "%.*s%s",
                 (int)(strlen(full.text) - strlen(".weight")), full.text,
                 origin == ORIGIN_ADAPTER_UP ? ADAPTER_UP_SUFFIX : ADAPTER_DOWN_SUFFIX);
}

int named_tensors(const Trainee *trainee, int index, NamedTensor tensors[static MAX_PARTS]) {
    const Program *program = trainee->program;
    if (!trainee_trains(trainee, index))
        return 0;
    Weight weight = stacking_of(trainee, index);
    for (int earlier = 0; weight.kind == WEIGHT_DISTANCES && earlier < index; earlier++)
        if (is_same_table(&program->weights[earlier], &weight))
            return 0;
    for (int part = 0; part < weight.part_count; part++) {
        int outputs = weight.parts[part].outputs;
        if (weight.kind == WEIGHT_DISTANCES)
            tensors[part] = (NamedTensor){"", 2, {program->description.distance_buckets, outputs}};
        else if (weight.transposed)
            tensors[part] = (NamedTensor){"", 2, {weight.inputs, outputs}};
        else
            tensors[part] =
                (NamedTensor){"", weight.kind == WEIGHT_MATRIX ? 2 : 1, {outputs, weight.inputs}};
        name_part(trainee, index, weight.parts[part].name, &tensors[part]);
    }
    return weight.part_count;
}

typedef struct {
    Trainer *trainer;
    const Trainee *trainee;
    int index;
    Slot slot;
    const NamedVisitor *visitor;
    bool writing; /* to the trainer */
    Error *error;
} Transfer;

static bool visit(const Transfer *transfer, int part, size_t first, size_t count, float *values) {
    return transfer->visitor->visit(transfer->visitor->context, part, first, count, values,
                                    transfer->error);
}

typedef struct {
    PartOutput place;
    float *values; /* where the tensor's share of the row begins */
} Row;

static int compare_rows(const void *left, const void *right) {
    PartOutput a = ((const Row *)left)->place, b = ((const Row *)right)->place;
    return a.part != b.part ? a.part - b.part : a.output - b.output;
}

static bool visit_run(const Transfer *transfer, const Weight *weight, PartOutput start,
                      size_t count, float *packed) {
    size_t width = weight->inputs, outputs = weight->parts[start.part].outputs;
    if (!weight->transposed || count == outputs)
        return visit(transfer, start.part, start.output * width, count * width, packed);
    for (size_t input = 0; input < width; input++)
        if (!visit(transfer, start.part, input * outputs + start.output, count,
                   packed + input * count))
            return false;
    return true;
}

/* The rows follow each other in one tensor. */
static bool transfer_run(const Transfer *transfer, const Weight *weight, const Row *rows,
                         size_t count, float *packed) {
    size_t width = weight->inputs;
    size_t down = weight->transposed ? 1 : width, across = weight->transposed ? count : 1;
    if (transfer->writing && !visit_run(transfer, weight, rows->place, count, packed))
        return false;
    for (size_t row = 0; row < count; row++)
        for (size_t input = 0; input < width; input++) {
            float *ours = &rows[row].values[input], *theirs = &packed[row * down + input * across];
            *(transfer->writing ? ours : theirs) = *(transfer->writing ? theirs : ours);
        }
    return transfer->writing || visit_run(transfer, weight, rows->place, count, packed);
}

/* `chunk` has the outputs from `first` on. */
static bool transfer_chunk(const Transfer *transfer, int first, int count, float *chunk) {
    const Trainee *trainee = transfer->trainee;
    Weight weight = stacking_of(trainee, transfer->index);
    size_t pitch = trainee->program->weights[transfer->index].inputs;
    bool is_up = trainee->roles[transfer->index].origin == ORIGIN_ADAPTER_UP;
    count = MAX(MIN(count, weight.outputs - first), 0);
    AUTO_FREE Row *rows = memory_alloc(count, sizeof *rows, transfer->error);
    AUTO_FREE float *packed = memory_alloc(count, weight.inputs * sizeof(float), transfer->error);
    if (!rows || !packed)
        return false;
    for (int i = 0; i < count; i++) {
        PartOutput place = weight_locate(&weight, first + i);
        rows[i] = (Row){place, chunk + i * pitch + (is_up ? place.part * weight.inputs : 0)};
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    for (int start = 0, end = 0; start < count; start = end) {
        while (end < count && rows[end].place.part == rows[start].place.part &&
               rows[end].place.output - rows[start].place.output == end - start)
            end++;
        if (!transfer_run(transfer, &weight, rows + start, end - start, packed))
            return false;
    }
    return true;
}

static bool transfer_rows(const Transfer *transfer) {
    const Weight *weight = &transfer->trainee->program->weights[transfer->index];
    size_t row_bytes = weight->inputs * sizeof(float);
    size_t blocks = MAX(CHUNK_BYTES / (row_bytes + sizeof(Row)) / MATRIX_BLOCK_OUTPUTS, 1);
    int total = weight->padded_outputs;
    int most = weight->kind == WEIGHT_MATRIX ? (int)blocks * MATRIX_BLOCK_OUTPUTS : total;
    AUTO_FREE float *chunk = memory_alloc(MIN(most, total), row_bytes, transfer->error);
    for (int first = 0; chunk && first < total; first += most) {
        int count = MIN(most, total - first);
        if (transfer->writing)
            memset(chunk, 0, count * row_bytes);
        else if (!trainer_read(transfer->trainer, transfer->index, transfer->slot, first, count,
                               chunk, transfer->error))
            return false;
        if (!transfer_chunk(transfer, first, count, chunk) ||
            (transfer->writing && !trainer_write(transfer->trainer, transfer->index, transfer->slot,
                                                 first, count, chunk, transfer->error)))
            return false;
    }
    return chunk;
}

static bool transfer_distances(const Transfer *transfer) {
    const Program *program = transfer->trainee->program;
    const Description *model = &program->description;
    const Weight *weight = &program->weights[transfer->index];
    size_t count = (size_t)model->distance_buckets * weight->parts->outputs;
    AUTO_FREE float *buckets = memory_alloc(count, sizeof *buckets, transfer->error);
    AUTO_FREE float *table = memory_alloc(weight->outputs, sizeof *table, transfer->error);
    if (!buckets || !table)
        return false;
    if (!transfer->writing) {
        if (!trainer_read(transfer->trainer, transfer->index, transfer->slot, 0, weight->outputs,
                          table, transfer->error))
            return false;
        weight_move_distances(model, weight, TO_BUCKETS, buckets, table);
        return visit(transfer, 0, 0, count, buckets);
    }
    if (!visit(transfer, 0, 0, count, buckets))
        return false;
    weight_move_distances(model, weight, FROM_BUCKETS, buckets, table);
    for (int copy = 0; copy < (int)program->weight_count; copy++)
        if (is_same_table(&program->weights[copy], weight) &&
            !trainer_write(transfer->trainer, copy, transfer->slot, 0, weight->outputs, table,
                           transfer->error))
            return false;
    return true;
}

static bool transfer_weight(Transfer transfer) {
    return transfer.trainee->program->weights[transfer.index].kind == WEIGHT_DISTANCES
               ? transfer_distances(&transfer)
               : transfer_rows(&transfer);
}

bool named_read(Trainer *trainer, const Trainee *trainee, int weight, Slot slot,
                const NamedVisitor *visitor, Error *error) {
    return transfer_weight((Transfer){trainer, trainee, weight, slot, visitor, false, error});
}

bool named_write(Trainer *trainer, const Trainee *trainee, int weight, Slot slot,
                 const NamedVisitor *visitor, Error *error) {
    return transfer_weight((Transfer){trainer, trainee, weight, slot, visitor, true, error});
}
