/* The head's product and the loss, a chunk of rows at a time, so that few logits exist at once. */
#pragma once

#include "runtime/train/call.h"

/* In training, each chunk also adds to the gradients of the head and of its input. */
bool head_loss_run(const Call *call, Error *error);
