#include "fairtrain/models/zipformer/options.h"

#include <algorithm>
#include <numeric>

#include "fairtrain/base/error.h"

namespace fairtrain::zipformer {

Options Options::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  const auto frames = [&](const char* key, std::vector<int64_t> fallback, const char* help) {
    const std::vector<int64_t> values =
        model.option(key, fallback, help, config::in_range(-1, 1 << 20));
    model.require(!values.empty(), key, fmt::format("{} is an empty list", model.path(key)),
                  "give frames, or -1 for no limit");
    return values.empty() ? fallback : values;
  };
  const double reference =
      model.option("ref_duration", 600.0,
                   "The seconds of audio that count as one batch in the regularisers' schedules.",
                   config::at_least(1e-9));
  config::Section dataset = reader.section("dataset");
  const double batch_seconds =
      dataset
          .optional<double>("max_duration",
                            "The most seconds of audio in a batch, padding included.",
                            config::in_range(0.01, 1e6))
          .value_or(reference);
  using enum Regularisers::Mode;
  return {
      .chunk_sizes = frames("chunk_size", {16, 32, 64, -1},
                            "With causal, each batch draws one of these as its chunk, in frames of "
                            "20 ms. -1 is the whole utterance."),
      .left_contexts = frames("left_context_frames", {64, 128, 256, -1},
                              "The same for the earlier frames that a chunk sees."),
      .regularisers = model.choice<Regularisers::Mode>(
          "regularisers", {{"all", kAll}, {"none", kNone}, {"editors", kEditors}},
          "For comparisons: none draws nothing at random, and editors also runs each balancer, "
          "whitener and limit on every batch."),
      .batch_count_per_microbatch = batch_seconds / reference,
      .reads_padding = reader.section("common").option(
          "fairseq_padding", false,
          "Reproduce icefall's results, which depend on how far an utterance is padded."),
      .recompute = model.incidental().option(
          "checkpoint_activations", false,
          "Compute each layer again in the backward pass, to save memory."),
  };
}

void Options::check_chunks(const Shape& shape) const {
  int64_t multiple = 2;  // The output has half as many frames.
  for (const StackShape& stack : shape.stacks) multiple = std::lcm(multiple, stack.downsampling);
  for (const int64_t size : chunk_sizes) {
    if (!shape.causal || size == -1 || (size > 0 && size % multiple == 0)) continue;
    throw UserError(
        {fmt::format("a chunk of {} frames does not divide among this model's stacks", size),
         "--chunk-size", fmt::format("give multiples of {}, or -1", multiple)});
  }
}

Chunking Options::draw_chunking(RandomKey key) const {
  Random random(key);
  const auto draw = [&](const std::vector<int64_t>& values) {
    return values[random.below(std::ssize(values))];
  };
  return {draw(chunk_sizes), draw(left_contexts)};
}

Chunking Options::widest_chunking() const {
  return {std::ranges::max(chunk_sizes), std::ranges::max(left_contexts)};
}

double Options::batch_count(const Step& step) const {
  constexpr int64_t kRefreshPeriod = 10;
  const int64_t updates = std::max<int64_t>(step.update - step.update_in_epoch % kRefreshPeriod, 0);
  return batch_count_per_microbatch * updates * step.microbatches;
}

}  // namespace fairtrain::zipformer
