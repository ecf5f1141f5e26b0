#include "fairtrain/sweep/gpu_slots.h"

#include <sstream>

namespace fairtrain::sweep {

GpuSlots::GpuSlots(int count, const char* visible) : taken_(count, false) {
  std::istringstream given(visible != nullptr ? visible : "");
  for (int place = 0; place < count; ++place) {
    std::string name;
    std::getline(given >> std::ws, name, ',');
    names_.push_back(name.empty() ? std::to_string(place) : name);
  }
}

std::optional<GpuSlots::Places> GpuSlots::take(Need need) {
  if (jobs_ > 0 && (exclusive_ || need.gpus == 0)) return std::nullopt;
  Places places;
  for (int place = need.first; place < std::ssize(taken_); ++place) {
    if (!taken_[place] && std::ssize(places) < need.gpus) places.push_back(place);
  }
  if (std::ssize(places) < need.gpus) return std::nullopt;
  for (const int place : places) taken_[place] = true;
  exclusive_ = places.empty();
  ++jobs_;
  return places;
}

void GpuSlots::release(const Places& places) {
  for (const int place : places) taken_[place] = false;
  --jobs_;
}

std::string GpuSlots::visible_devices(const Places& places) const {
  std::string list;
  for (const int place : places) list.append(list.empty() ? "" : ",").append(names_[place]);
  return list;
}

}  // namespace fairtrain::sweep
