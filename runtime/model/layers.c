#include "runtime/model/layers.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *const stack_names[STACK_COUNT] = {"encoder", "decoder"};

LayerSet layers_of_chain(const Program *program, int first, int end) {
    int border = program->description.encoder.layers;
    return (LayerSet){
        {{MIN(first, border), MIN(end, border)}, {MAX(first, border), MAX(end, border)}}};
}

bool layers_take_part(const Program *program, LayerSet layers, Pass pass) {
    const PassProgram *code = &program->passes[pass];
    LayerRange run = layers.stacks[pass == PASS_ENCODE ? STACK_ENCODER : STACK_DECODER];
    return code->count && run.first < run.end && run.first <= code->ops[code->count - 1].layer;
}

/* A stack's numbered layers, which the head is not among. */
static LayerRange numbered(const Program *program, Stack stack) {
    return layers_of_chain(program, 0, program->layer_count - 1).stacks[stack];
}

LayersText layers_text(const Program *program, LayerSet layers) {
    LayersText result = {""};
    size_t used = 0, room = sizeof result.text;
    for (Stack stack = 0; stack < STACK_COUNT; stack++) {
        LayerRange all = numbered(program, stack);
        int first = layers.stacks[stack].first - all.first;
        int last = MIN(layers.stacks[stack].end, all.end) - 1 - all.first;
        if (last >= first)
            used += snprintf(result.text + used, room - used, "%s%s.%d", used ? ", " : "",
                             stack_names[stack], first);
        if (last > first)
            used += snprintf(result.text + used, room - used, "-%d", last);
    }
    if (layers_hold(layers, program->layer_count - 1))
        snprintf(result.text + used, room - used, "%shead", used ? ", " : "");
    return result;
}

static bool parse_part(const Program *program, const char *part, int length, Stack *stack,
                       LayerRange *run, Error *error) {
    *stack = part[0] == 'e' ? STACK_ENCODER : STACK_DECODER;
    *run = (LayerRange){program->layer_count - 1, program->layer_count};
    if (length == 4 && strncmp(part, "head", 4) == 0)
        return true;
    size_t name_bytes = strlen(stack_names[*stack]);
    char *end = NULL;
    long first = 0, last = 0;
    if (strncmp(part, stack_names[*stack], name_bytes) == 0 && part[name_bytes] == '.' &&
        isdigit((unsigned char)part[name_bytes + 1])) {
        first = last = strtol(part + name_bytes + 1, &end, 10);
        if (end[0] == '-' && isdigit((unsigned char)end[1]))
            last = strtol(end + 1, &end, 10);
    }
    if (end != part + length || last < first)
        return error_set(error, STATUS_INVALID,
                         "\"%.*s\" is not like encoder.3, decoder.0-11 or head", length, part);
    LayerRange all = numbered(program, *stack);
    if (last >= all.end - all.first)
        return error_set(error, STATUS_INVALID, "\"%.*s\": the model has %d %s layers", length,
                         part, all.end - all.first, stack_names[*stack]);
    *run = (LayerRange){all.first + (int)first, all.first + (int)last + 1};
    return true;
}

bool layers_parse(const Program *program, const char *text, LayerSet *layers, Error *error) {
    static const char separators[] = ", ";
    *layers = (LayerSet){0};
    for (const char *part = text + strspn(text, separators); *part;
         part += strspn(part, separators)) {
        int length = (int)strcspn(part, separators);
        Stack stack;
        LayerRange run;
        if (!parse_part(program, part, length, &stack, &run, error))
            return false;
        if (!layers_count(*layers, stack))
            layers->stacks[stack] = run;
        else if (layers->stacks[stack].end == run.first)
            layers->stacks[stack].end = run.end;
        else
            return error_set(error, STATUS_INVALID,
                             "\"%.*s\" does not follow the stage's other %s layers", length, part,
                             stack_names[stack]);
        part += length;
    }
    return layers_count(*layers, STACK_ENCODER) || layers_count(*layers, STACK_DECODER) ||
           error_set(error, STATUS_INVALID, "a stage needs at least one layer");
}
