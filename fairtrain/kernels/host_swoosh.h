#pragma once

#include "fairtrain/kernels/swoosh.h"

namespace fairtrain::kernels {

/// Does what `swoosh` would to some of its rows, on the calling thread. Any width will do.
void swoosh_on_host(const Swoosh<float>& swoosh, int64_t first_row, int64_t rows);

}  // namespace fairtrain::kernels
