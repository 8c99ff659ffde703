/* Packs requests' tokens into one step, without padding. */
#pragma once

#include "runtime/schedule/slots.h"

typedef struct {
    const Limits *limits;
    SlotPool *pool;
    Step *step;
    StepArrays arrays;
} Packer;

Packer packer_begin(const Limits *limits, SlotPool *pool, Step *step, Pass pass);

/* The caller has checked that the source fits the step. */
void packer_add_source(Packer *packer, Request *request);

/* For PASS_CROSS, whose rows are those of the encoder step before it. */
void packer_add_encoded(Packer *packer, const Request *request);

/* Adds the live beams' unread tokens, or as much of a prompt as fits. False if there is no room.
 * The caller keeps the beams of a step's requests within Limits.head_rows. */
bool packer_add_beams(Packer *packer, Request *request);
