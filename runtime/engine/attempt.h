/* One pass of a job's segment through the model. A translation starts with a length limit relative
 * to its source, and is tried again with more room if that cuts it, or without repeats if it loops.
 */
#pragma once

#include "runtime/engine/job.h"
#include "runtime/schedule/request.h"

typedef enum { TRY_FIRST, TRY_LONGER, TRY_WITHOUT_REPEATS } Try;

/* It borrows nothing that its request needs, so it can outlive its job. */
typedef struct Attempt {
    Job *job; /* NULL once the job has given it up */
    size_t segment;
    Try try;
    Generation generation;
    Request *request; /* whose owner it is */

    /* The roster's. */
    int replica;
    LIST_ENTRY(Attempt) of_job;
    TAILQ_ENTRY(Attempt) of_replica;
} Attempt;

/* The most new tokens that a job which is not a translation may ask for, whatever its input. */
int attempt_wanted_tokens(const Job *job);

/* Whether the model and the plan can take the segment. */
bool attempt_check(const Job *job, size_t segment, Error *error);

Attempt *attempt_create(Job *job, size_t segment, Try try, Error *error);
void attempt_destroy(Attempt *attempt);

/* For a finished request: whether another try is due, and which. */
bool attempt_wants_retry(const Attempt *attempt, Try *next);

/* Copies to the job's output what a running request has settled on. False if that was nothing. */
bool attempt_keep_progress(const Attempt *attempt);
/* Completes the job's output. A request that has not finished well is an error. */
bool attempt_keep_result(const Attempt *attempt, Error *error);
