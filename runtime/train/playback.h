/* Hands a tape's instructions to the back end's kernels. */
#pragma once

#include "runtime/train/call.h"

/* Both queue one layer's work, or the embedding's. */
bool playback_forward(const Visit *visit, int layer, Error *error);
bool playback_backward(const Visit *visit, int layer, Error *error);
