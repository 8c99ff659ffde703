#include "runtime/execute/weight_parts.h"

#include <stdio.h>
#include <string.h>

#include "runtime/model/positions.h"

bool weight_is_of_head(const Family *family, const char *name) {
    return strncmp(name, family->head, strlen(family->head)) == 0 ||
           (family->head_bias && strcmp(name, family->head_bias) == 0);
}

FullName weight_full_name(const Family *family, const char *name) {
    FullName full;
    snprintf(full.text, sizeof full.text, "%s%s",
             weight_is_of_head(family, name) ? "" : family->optional_prefix, name);
    return full;
}

PartOutput weight_locate(const Weight *weight, int output) {
    PartOutput place = {0, output};
    if (output < weight->paired_outputs) {
        int within = output % weight->paired_run;
        place.output += within / 2 + within % 2 * (weight->paired_run / 2) - within;
    }
    for (; place.output >= weight->parts[place.part].outputs; place.part++)
        place.output -= weight->parts[place.part].outputs;
    return place;
}

void weight_move_distances(const Description *model, const Weight *weight, BucketMove move,
                           float *buckets, float *table) {
    size_t heads = weight->parts->outputs, length = 2 * model->max_distance + 1;
    for (size_t i = 0; i < length; i++) {
        int bucket = positions_bucket(model, weight->causal, (int)i - model->max_distance);
        for (size_t head = 0; head < heads; head++)
            if (move == TO_BUCKETS)
                buckets[bucket * heads + head] = table[head * length + i];
            else
                table[head * length + i] = buckets[bucket * heads + head];
    }
}
