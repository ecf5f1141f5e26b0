#pragma once

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/checkpoint/pickle/object.h"
#include "fairtrain/checkpoint/storages.h"

namespace fairtrain::checkpoint {

/// Turns a pickle's objects into plain data. An instance of a class that means nothing to us gives
/// its contents, else its state, else its constructor's arguments. A reference back to a container
/// from inside it becomes None. Throws UserError.
Node unpack(const pickle::Object& root, const Storages& storages);

}  // namespace fairtrain::checkpoint
