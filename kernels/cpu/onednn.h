/* Products of many rows, through oneDNN. It always gets the same number of rows, so a model needs
 * one primitive for each kind of layer, whatever its batches. With fewer rows, while weights
 * stream from memory, matmul.h is faster. */
#pragma once

#include "base/error.h"
#include "kernels/cpu/team.h"
#include "kernels/ops.h"

enum { ONEDNN_ROWS = 512, ONEDNN_THREAD_SCRATCH_BYTES = 1 << 20 };

typedef struct Onednn Onednn;

/* The team must outlive it. One thread at a time. */
Onednn *onednn_create(const Team *team, Error *error);
void onednn_destroy(Onednn *onednn);

/* Computes the op's first ONEDNN_ROWS rows, ignoring its norm and row_index. `ran` is false, and
 * nothing is written, if oneDNN has no AVX-512 kernel for it within the op's scratch. */
bool onednn_multiply(Onednn *onednn, const LinearOp *op, bool *ran, Error *error);
