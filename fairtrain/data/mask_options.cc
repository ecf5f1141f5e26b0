// The options of mask_spans.h, under fairseq's keys.

#include <string>

#include <fmt/format.h>

#include "fairtrain/data/mask_spans.h"

namespace fairtrain::data {
namespace {

using config::at_least;
using config::in_range;

}  // namespace

SpanOptions SpanOptions::declare(config::Section& model, const std::string& stem,
                                 std::string_view units, double default_probability,
                                 const std::string& stream) {
  const SpanOptions options{
      .probability = model.option<double>(
          stem + "_prob" + stream, default_probability,
          fmt::format("Share of {} that the spans would mask if none overlapped.", units),
          in_range(0, 1)),
      .length =
          model.option<int64_t>(stem + "_length" + stream, 10,
                                fmt::format("Length of a masked span, in {}.", units), at_least(1)),
      .selection = model.choice<Selection>(
          stem + "_selection",
          {{"static", Selection::kStatic},
           {"uniform", Selection::kUniform},
           {"normal", Selection::kNormal},
           {"poisson", Selection::kPoisson}},
          fmt::format("How the length of each span of {} is drawn.", units)),
      .other = model.option<double>(
          stem + "_other", 0,
          fmt::format("In {}: the shortest 'uniform' span, or the deviation of 'normal' spans.",
                      units),
          at_least(0)),
      .no_overlap = model.option<bool>("no_" + stem + "_overlap", false,
                                       fmt::format("Keep the spans of {} apart.", units)),
      .min_space = model.option<int64_t>(
          stem + "_min_space", 1,
          fmt::format("Fewest {} between spans that are kept apart.", units), at_least(0)),
  };
  const double longest = 2.0 * options.length;
  model.require(options.selection != Selection::kUniform || options.other <= longest,
                stem + "_other",
                fmt::format("{} is {}, above the longest 'uniform' span, {}",
                            model.path(stem + "_other"), options.other, longest),
                fmt::format("make it at most twice {}", model.path(stem + "_length" + stream)));
  return options;
}

MaskOptions MaskOptions::declare(config::Section& model) {
  const bool apply = model.option("apply_mask", false, "Mask frames and channels while training.");
  MaskOptions options = declare_always(model, 0.5);
  options.apply = apply;
  return options;
}

MaskOptions MaskOptions::declare_always(config::Section& model, double default_probability) {
  MaskOptions options{.apply = true};
  options.time = SpanOptions::declare(model, "mask", "frames", default_probability);
  options.time.min_spans = 2;
  options.time.same_count_per_row = model.option<bool>(
      "require_same_masks", true,
      "Unmask frames until every utterance of a batch has as many as the least masked one.");
  options.time.dropout = model.option<double>(
      "mask_dropout", 0, "Share of the masked frames that is unmasked again.", in_range(0, 1));

  // As in fairseq, the three settings above do not apply to channels.
  options.channel = SpanOptions::declare(model, "mask_channel", "channels", 0);
  options.channel_before = model.option<bool>("mask_channel_before", false,
                                              "Mask channels before frames, instead of after.");
  return options;
}

}  // namespace fairtrain::data
