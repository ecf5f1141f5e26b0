#pragma once

#include "fairtrain/tuning/workload.h"

namespace fairtrain::tuning {

/// How each of fairtrain's tuned ops is tried.
OpTable builtin_op_table();

}  // namespace fairtrain::tuning
