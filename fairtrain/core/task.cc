#include "fairtrain/core/task.h"

namespace fairtrain {

WorkUnit WorkUnit::tokens(std::string stream) {
  return {.stream = std::move(stream),
          .elements = "tokens",
          .key = "tokens",
          .label = "tokens",
          .describe_total = [](double units) { return fmt::format("{:.0f} tokens", units); }};
}

BatchShape Dataset::shape(std::span<const int64_t> ids) const {
  std::vector<int64_t> lengths;
  for (const int64_t id : ids) lengths.push_back(sizes()[id]);
  return {{{unit().stream, Lengths::of(std::move(lengths))}}};
}

std::vector<data::Microbatch> Dataset::plan_epoch(const EpochRequest& request) const {
  const RandomKey key(request.seed);
  std::vector<data::Microbatch> order =
      data::plan_microbatches(request.ids, sizes(), request.limits, key.child("batches"));
  if (request.shuffled) Random(key.child("epochs").child(request.epoch)).shuffle(std::span(order));
  return order;
}

const text::Dictionary& Task::dictionary(std::string_view stream) const {
  const auto found = dictionaries().find(stream);
  if (found != dictionaries().end()) return found->second;
  throw UserError(
      {.what = fmt::format("the task has no '{}' labels", stream), .fix = how_to_get(stream)});
}

}  // namespace fairtrain
