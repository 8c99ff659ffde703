/* An object with a "peft_type" is an adapter_config.json. Any other is a config.json that holds its
 * own generation settings: it is lowered, laid out, priced and searched. */
#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/checkpoint/adapter_rules.h"
#include "runtime/decode/rules.h"
#include "runtime/hub/adapter_config.h"
#include "runtime/model/cost.h"
#include "runtime/model/layout.h"
#include "runtime/model/positions.h"
#include "runtime/schedule/request.h"
#include "tests/fuzz/fuzz.h"

static Error error;

static bool adapter_is_taken(const char *path) {
    Tensor down = {.rank = 2, .shape = {4, 16}};
    AdaptedModule modules[] = {{"model.layers.0.self_attn.q_proj", &down},
                               {"model.layers.11.self_attn.v_proj", &down}};
    json_auto_t *config = adapter_config_read(path, &error);
    if (!config || !adapter_rules_apply(config, modules, COUNT_OF(modules), &error))
        return false;
    assert(*adapter_config_base(config) && isfinite(modules[0].scale + 0.0 * modules[1].scale));
    return true;
}

static void check_positions(const Description *model) {
    float frequencies[MAX_HEAD_SIZE / 2];
    if (model->position_kind == POSITIONS_ROTARY) {
        positions_fill_frequencies(model, frequencies);
        for (int pair = 0; pair < model->decoder.head_size / 2; pair++)
            assert(frequencies[pair] >= 0 && frequencies[pair] <= 1.001f);
    }
    for (int i = 0; model->position_kind == POSITIONS_DISTANCE && i < 18; i++) {
        int bucket = positions_bucket(model, i % 2, (i / 2 - 4) * model->max_distance / 4);
        assert(bucket >= 0 && bucket < model->distance_buckets);
    }
}

/* Sizes in doubles cannot overflow, so the layout must come to at least as much. */
static void check_sizes(const Program *program, const Generation *generation) {
    const Description *model = &program->description;
    Limits limits = {.lanes = 2,
                     .step_rows = model->positions,
                     .encode_rows = model->positions,
                     .head_rows = 512,
                     .max_candidates = generation_candidates(generation),
                     .cache_slots = request_worst_slots(model, generation),
                     .step_words = generation->beams * request_any_row_words(model, generation)};
    assert(limits.cache_slots >= model->positions && limits.step_words > 0);
    Target target = {&cuda_sizes, model->vocabulary % 2 ? DTYPE_F32 : DTYPE_INT8};
    double values = 0;
    for (const Weight *w = program->weights; w < program->weights + program->weight_count; w++) {
        assert(w->inputs > 0 && w->outputs > 0 && w->padded_outputs >= w->outputs);
        values += w->layer == HOST_LAYER ? 0 : (double)w->outputs * w->inputs;
    }
    LayerSet all = layers_of_chain(program, 0, program->layer_count);
    Layout layout = layout_stage(program, &limits, &target, all, true, NULL, NULL);
    assert((double)layout.weight_bytes >= values * (double)dtype_bytes(target.dtype));
    assert(layout.total_bytes < SIZE_MAX >> 8);

    AUTO_FREE double *seconds = memory_alloc(program->layer_count, sizeof *seconds, &error);
    cost_layer_seconds(program, &limits, &(Workload){16, generation->beams, 32, 32}, target.dtype,
                       &(Rates){25e12, 240e9, 3e-6}, seconds);
    for (int layer = 0; layer < program->layer_count; layer++)
        assert(isfinite(seconds[layer]) && seconds[layer] > 0);
}

/* A few steps, in which the first tokens of the vocabulary are the likeliest. */
static void check_search(const Description *model, const Generation *generation) {
    const int32_t prompt[] = {0, 0};
    if (generation_max_length(generation, model, 2) > 256 ||
        !request_check(model, generation, prompt, 2, &error))
        return;
    Request *request = request_create(model, generation, prompt, 2, 0, &error);
    assert(request);
    Search *search = request->search;
    static Candidate candidates[MAX_BEAMS * MAX_CANDIDATES];
    for (int i = 0; i < generation->beams * MAX_CANDIDATES; i++)
        candidates[i] = (Candidate){.token = i % MAX_CANDIDATES % model->vocabulary,
                                    .key = -(float)(i % MAX_CANDIDATES),
                                    .score = -(float)(i % MAX_CANDIDATES)};
    for (int step = 0; step < 4 && search->live; step++) {
        int32_t count = 0, most = rules_max_words(generation, search->length);
        AUTO_FREE int32_t *words = memory_alloc(most, sizeof *words, &error);
        SelectRule rule;
        search_rule(search, search->live - 1, &rule, words, &count);
        for (int i = 0; i < count; i++)
            assert(words[i] >= 0 && words[i] < model->vocabulary);
        request_advance(request, candidates, MAX_CANDIDATES);
    }
    request_destroy(request);
}

static bool model_is_taken(const json_t *config) {
    Description model;
    Generation generation;
    if (!description_read(config, &model, &error) ||
        !generation_read(config, &model, &generation, &error) ||
        !generation_apply_options(&generation, &(Options){0}, &error))
        return false;
    Program *program = program_create(&model, &error);
    assert(program && isfinite(model.norm_epsilon));
    check_positions(&model);
    check_sizes(program, &generation);
    check_search(&model, &generation);
    program_destroy(program);
    return true;
}

bool fuzz_accepts(const uint8_t *bytes, size_t size) {
    const char *path = fuzz_write("config.json", bytes, size);
    json_auto_t *config = json_read_object(path, &error);
    if (config &&
        (json_object_get(config, "peft_type") ? adapter_is_taken(path) : model_is_taken(config)))
        return true;
    assert(error.status == STATUS_INVALID);
    return fuzz_refused(error.message);
}
