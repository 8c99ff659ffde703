/* The cache slots. Every stage numbers its share of the cache in the same way. */
#pragma once

#include <assert.h>

#include "runtime/schedule/request.h"

/* A stack, so that a light load keeps to the same few pages. */
typedef struct {
    int32_t *free;
    int free_count;
    int unreserved;
} SlotPool;

static inline int32_t slots_take(SlotPool *pool, Request *request) {
    assert(request->slot_count < request->max_slots && pool->free_count > 0);
    return request->slots[request->slot_count++] = pool->free[--pool->free_count];
}

static inline void slots_release(SlotPool *pool, Request *request) {
    while (request->slot_count)
        pool->free[pool->free_count++] = request->slots[--request->slot_count];
    pool->unreserved += request->max_slots;
}
