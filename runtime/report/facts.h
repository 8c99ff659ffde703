/* The headings of a plan and of its parts, which the text and the picture share. */
#pragma once

#include "runtime/report/phrase.h"

/* What was planned, and the kind of plan. */
Phrase facts_headline(const View *view);

Phrase facts_replica(const View *view, int replica);

/* Such as "stage 0 on cuda:0 (Tesla T4, f16): 48% of the work, predicted". */
Phrase facts_stage(const View *view, const ViewReplica *replica, int stage);

/* What a training stage does to save memory; empty if nothing. */
Phrase facts_savings(const ViewStage *stage);

/* A training plan in one line, for the log of a run. */
Phrase facts_training(const TrainPlanInput *input, const TrainPlan *plan);

/* Such as "3.10 GiB of 14.56 GiB". */
Phrase facts_memory(const ViewMemory *memory);
