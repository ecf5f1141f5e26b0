#pragma once

#include <malloc.h>

namespace fairtrain {

/// Lets a pass reuse the memory of the last pass's largest tensors. Otherwise they are fresh pages,
/// which the kernel must clear, and that is a twentieth of a transcription's time.
inline void keep_freed_memory() { mallopt(M_MMAP_MAX, 0); }

}  // namespace fairtrain
