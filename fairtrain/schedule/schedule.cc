#include "fairtrain/schedule/schedule.h"

#include "fairtrain/schedule/kinds.h"

namespace fairtrain::schedule {

std::vector<Kind> builtin_schedules() {
  return {
      {"fixed", "One rate, or one for each epoch, after an optional warm-up.", declare_fixed},
      {"tri_stage", "Linear warm-up, a hold, then exponential decay.", declare_tri_stage},
      {"polynomial_decay", "Linear warm-up, then polynomial decay, linear by default.",
       declare_polynomial_decay},
      {"inverse_sqrt", "Linear warm-up, then decay with the square root of the update count.",
       declare_inverse_sqrt},
      {"cosine", "Linear warm-up, then cosine decay with optional restarts.", declare_cosine},
      {"eden", "icefall's: linear warm-up, then decay with both updates and epochs.", declare_eden},
  };
}

}  // namespace fairtrain::schedule
