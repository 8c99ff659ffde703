/* Lowers a description to a program. Read it as the forward pass. */
#include "runtime/model/program.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

typedef struct {
    char text[WEIGHT_NAME_BYTES];
} Name;

typedef struct {
    Program *program;
    const Description *model;
    Pass pass;
    const StackNames *stack;
    int layer, layer_in_stack;
    /* A norm that follows a block is run by the op that comes next, fused with its projection. */
    Name pending_norm;
    Error *error;
    bool failed;
} Lowering;

static Name name_join(const char *first, const char *second) {
    Name name;
    int length = snprintf(name.text, sizeof name.text, "%s%s", first, second);
    if (length >= (int)sizeof name.text)
        abort();
    return name;
}

static Name name_in_layer(const Lowering *lowering, const char *module) {
    char number[16];
    snprintf(number, sizeof number, ".%d.", lowering->layer_in_stack);
    return name_join(name_join(lowering->stack->layers, number).text, module);
}

static Weight weight_shaped(WeightKind kind, int outputs, int inputs) {
    return (Weight){.kind = kind, .outputs = outputs, .padded_outputs = outputs, .inputs = inputs};
}

static void weight_add_part(Weight *weight, const char *module, const char *suffix) {
    memcpy(weight->parts[weight->part_count++], name_join(module, suffix).text, sizeof(Name));
}

/* Adds the weight to the current layer. `module` names its only part, unless it is NULL. */
static int declare(Lowering *lowering, Weight weight, const char *module, const char *suffix) {
    Program *program = lowering->program;
    if (!memory_reserve(&program->weights, &program->weight_capacity, program->weight_count + 1,
                        sizeof weight, lowering->error)) {
        lowering->failed = true;
        return NO_WEIGHT;
    }
    if (module)
        weight_add_part(&weight, module, suffix);
    weight.layer = lowering->layer;
    program->weights[program->weight_count] = weight;
    return (int)program->weight_count++;
}

static Op op_between(OpKind kind, Buffer input, Buffer output, int columns) {
    return (Op){.kind = kind,
                .input = input,
                .output = output,
                .columns = columns,
                .matrix = NO_WEIGHT,
                .bias = NO_WEIGHT,
                .norm_gain = NO_WEIGHT,
                .norm_bias = NO_WEIGHT};
}

static void emit(Lowering *lowering, Op op) {
    PassProgram *pass = &lowering->program->passes[lowering->pass];
    op.layer = lowering->layer;
    if (memory_reserve(&pass->ops, &pass->capacity, pass->count + 1, sizeof op, lowering->error))
        pass->ops[pass->count++] = op;
    else
        lowering->failed = true;
}

static Op with_norm(Lowering *lowering, Op op, Name norm) {
    int width = lowering->model->width;
    op.norm_gain = declare(lowering, weight_shaped(WEIGHT_GAIN, width, 1), norm.text, ".weight");
    op.norm_bias = declare(lowering, weight_shaped(WEIGHT_BIAS, width, 1), norm.text, ".bias");
    return op;
}

static Op projection(Lowering *lowering, const char *const modules[MAX_PARTS], Buffer input,
                     int inputs, Buffer output, int outputs) {
    Weight matrix = weight_shaped(WEIGHT_MATRIX, outputs, inputs);
    Weight bias = weight_shaped(WEIGHT_BIAS, outputs, 1);
    matrix.transposed = lowering->model->family->transposed;
    for (int i = 0; i < MAX_PARTS && modules[i]; i++) {
        Name module = name_in_layer(lowering, modules[i]);
        weight_add_part(&matrix, module.text, ".weight");
        weight_add_part(&bias, module.text, ".bias");
    }
    Op op = op_between(OP_LINEAR, input, output, outputs);
    op.matrix = declare(lowering, matrix, NULL, NULL);
    op.bias = declare(lowering, bias, NULL, NULL);
    return op;
}

static void open_block(Lowering *lowering, const char *norm_module,
                       const char *const modules[MAX_PARTS], int outputs, Activation activation) {
    Op op = projection(lowering, modules, BUFFER_STREAM, lowering->model->width, BUFFER_PROJECTED,
                       outputs);
    Name norm = name_in_layer(lowering, norm_module);
    op.activation = activation;
    if (lowering->model->norm_placement == NORM_AFTER) {
        op.normed = BUFFER_NORMED;
        emit(lowering, with_norm(lowering, op, lowering->pending_norm));
        lowering->pending_norm = norm;
    } else {
        emit(lowering, with_norm(lowering, op, norm));
    }
}

static void close_block(Lowering *lowering, const char *const modules[MAX_PARTS], Buffer input,
                        int inputs) {
    Op op = projection(lowering, modules, input, inputs, BUFFER_STREAM, lowering->model->width);
    op.residual = lowering->model->norm_placement == NORM_AFTER ? BUFFER_NORMED : BUFFER_STREAM;
    emit(lowering, op);
}

static void attend(Lowering *lowering, OpKind kind, int heads) {
    Op op = op_between(kind, BUFFER_PROJECTED, BUFFER_ATTENDED, lowering->model->width);
    op.heads = heads;
    emit(lowering, op);
}

static void lower_layer(Lowering *lowering, const StackShape *shape) {
    const Description *model = lowering->model;
    const LayerNames *names = model->family->layer;
    bool decoding = lowering->pass == PASS_DECODE;

    open_block(lowering, names->self_norm, names->self_qkv, 3 * model->width, ACTIVATION_NONE);
    attend(lowering, decoding ? OP_CAUSAL_ATTENTION : OP_FULL_ATTENTION, shape->heads);
    close_block(lowering, names->self_out, BUFFER_ATTENDED, model->width);

    if (decoding && model->encoder.layers) {
        open_block(lowering, names->cross_norm, names->cross_query, model->width, ACTIVATION_NONE);
        attend(lowering, OP_CROSS_ATTENTION, shape->heads);
        close_block(lowering, names->cross_out, BUFFER_ATTENDED, model->width);
    }

    open_block(lowering, names->feed_norm, names->feed_in, shape->hidden, model->activation);
    close_block(lowering, names->feed_out, BUFFER_PROJECTED, shape->hidden);
}

static void enter_layer(Lowering *lowering, const StackNames *stack, int index) {
    bool in_decoder = stack == &lowering->model->family->decoder;
    lowering->stack = stack;
    lowering->layer_in_stack = index;
    lowering->layer = index + (in_decoder ? lowering->model->encoder.layers : 0);
}

static Weight token_table(const Description *model) {
    Weight table = weight_shaped(WEIGHT_MATRIX, model->vocabulary, model->width);
    table.tied = true;
    return table;
}

/* Returns the norm that the stack's output still needs. */
static Name lower_stack(Lowering *lowering, Pass pass, const StackNames *stack,
                        const StackShape *shape) {
    const Description *model = lowering->model;
    PassProgram *code = &lowering->program->passes[pass];
    lowering->pass = pass;
    lowering->layer = HOST_LAYER;
    code->embedding = declare(lowering, token_table(model), stack->embedding, ".weight");
    code->positions = NO_WEIGHT;
    if (model->position_kind == POSITIONS_LEARNED) {
        int rows = model->positions + model->position_offset;
        code->positions = declare(lowering, weight_shaped(WEIGHT_MATRIX, rows, model->width),
                                  stack->positions, ".weight");
    }
    if (model->norm_placement == NORM_AFTER)
        lowering->pending_norm = name_join(stack->embedding_norm, "");
    for (int i = 0; i < shape->layers; i++) {
        enter_layer(lowering, stack, i);
        lower_layer(lowering, shape);
    }
    return model->norm_placement == NORM_AFTER ? lowering->pending_norm
                                               : name_join(stack->final_norm, "");
}

static void lower_encode(Lowering *lowering) {
    const Description *model = lowering->model;
    const Family *family = model->family;
    int width = model->width;
    Name norm = lower_stack(lowering, PASS_ENCODE, &family->encoder, &model->encoder);
    emit(lowering,
         with_norm(lowering, op_between(OP_NORM, BUFFER_STREAM, BUFFER_STREAM, width), norm));
    lowering->pass = PASS_CROSS;
    for (int i = 0; i < model->decoder.layers; i++) {
        enter_layer(lowering, &family->decoder, i);
        emit(lowering, projection(lowering, family->layer->cross_kv, BUFFER_STREAM, width,
                                  BUFFER_PROJECTED, 2 * width));
        emit(lowering, op_between(OP_CACHE_ROWS, BUFFER_PROJECTED, BUFFER_NONE, 2 * width));
    }
}

static void lower_decode(Lowering *lowering) {
    const Description *model = lowering->model;
    const Family *family = model->family;
    Name norm = lower_stack(lowering, PASS_DECODE, &family->decoder, &model->decoder);

    lowering->layer++;
    int columns = (int)size_round_up(model->vocabulary, MATRIX_BLOCK_OUTPUTS);
    Weight matrix = token_table(model), bias = weight_shaped(WEIGHT_BIAS, model->vocabulary, 1);
    matrix.padded_outputs = bias.padded_outputs = columns;
    matrix.tied = model->tied;
    bias.optional = true;
    Op head = op_between(OP_LINEAR, BUFFER_STREAM, BUFFER_LOGITS, columns);
    Op select = op_between(OP_SELECT, BUFFER_LOGITS, BUFFER_NONE, columns);
    head.head_rows = select.head_rows = true;
    head.matrix = declare(lowering, matrix, family->head, ".weight");
    if (family->head_bias)
        head.bias = declare(lowering, bias, family->head_bias, "");
    emit(lowering, with_norm(lowering, head, norm));
    emit(lowering, select);
}

Program *program_create(const Description *description, Error *error) {
    Program *program = memory_alloc(1, sizeof *program, error);
    if (!program)
        return NULL;
    program->description = *description;
    program->layer_count = description->encoder.layers + description->decoder.layers + 1;
    Lowering lowering = {.program = program, .model = description, .error = error};
    if (description->encoder.layers)
        lower_encode(&lowering);
    lower_decode(&lowering);
    if (!lowering.failed)
        return program;
    program_destroy(program);
    return NULL;
}

void program_destroy(Program *program) {
    if (!program)
        return;
    for (Pass pass = 0; pass < PASS_COUNT; pass++)
        free(program->passes[pass].ops);
    free(program->weights);
    free(program);
}

void program_layer_name(const Program *program, int layer, char name[static 32]) {
    int encoder_layers = program->description.encoder.layers;
    if (layer < encoder_layers)
        snprintf(name, 32, "encoder.%d", layer);
    else if (layer < program->layer_count - 1)
        snprintf(name, 32, "decoder.%d", layer - encoder_layers);
    else
        snprintf(name, 32, "head");
}
