#pragma once

#include <memory>

#include "fairtrain/schedule/schedule.h"

/// The built-in schedules. Each is a Declare, defined in the file of its name.
namespace fairtrain::schedule {

std::unique_ptr<Schedule> declare_fixed(config::Section& section, const Horizon& horizon);
std::unique_ptr<Schedule> declare_tri_stage(config::Section& section, const Horizon& horizon);
std::unique_ptr<Schedule> declare_polynomial_decay(config::Section& section,
                                                   const Horizon& horizon);
std::unique_ptr<Schedule> declare_inverse_sqrt(config::Section& section, const Horizon& horizon);
std::unique_ptr<Schedule> declare_cosine(config::Section& section, const Horizon& horizon);
std::unique_ptr<Schedule> declare_eden(config::Section& section, const Horizon& horizon);

}  // namespace fairtrain::schedule
