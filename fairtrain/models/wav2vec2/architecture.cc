#include "fairtrain/models/wav2vec2/architecture.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/models/wav2vec2/nn/filter_banks.h"

namespace fairtrain::wav2vec2 {
namespace {

using config::Value;
using Norm = FrontEnd::Norm;

constexpr const char* kStandardStack = "[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2";

template <class Enum>
using Names = std::vector<std::pair<std::string, Enum>>;

Names<Norm> norm_names() {
  return {{"default", Norm::kFirstOverTime}, {"layer_norm", Norm::kEveryLayer}};
}

template <class Enum>
Value name_of(Enum value, const Names<Enum>& names) {
  return Value(std::ranges::find(names, value, &std::pair<std::string, Enum>::second)->first);
}

ConvStack declare_stack(config::Section& section) {
  const auto text = section.option<std::string>("conv_feature_layers", kStandardStack,
                                                "Each convolution's channels, kernel and stride.");
  const std::optional<ConvStack> stack = ConvStack::parse(text);
  section.require(stack.has_value(), "conv_feature_layers",
                  fmt::format("'{}' is not a list of (channels, kernel, stride)", text),
                  fmt::format("write it like \"{}\"", kStandardStack));
  return stack.value_or(*ConvStack::parse(kStandardStack));
}

}  // namespace

Architecture Architecture::declare(config::Section& section) {
  Architecture architecture{
      .convolutions = declare_stack(section),
      .convolution_norm = section.choice(
          "extractor_mode", norm_names(),
          "A group norm after the first convolution (default), or a layer norm after each."),
      .convolution_bias = section.option("conv_bias", false, "Give the convolutions a bias."),
      .transformer = nn::SpeechTransformerShape::declare_with_variants(section),
      .reads_filter_banks =
          section.option("filter_bank_input", false,
                         "Read w2v-BERT's filter banks, in place of the convolutions."),
      .feature_norm = section.option("feat_proj_layer_norm", true,
                                     "Normalise the features before their projection.")};
  if (architecture.reads_filter_banks) architecture.convolutions = filter_bank_frames();
  architecture.length_adapter =
      LengthAdapterShape::declare(section, architecture.transformer.variant);
  return architecture;
}

void Architecture::refuse_length_adapter(std::string_view use) const {
  if (length_adapter.layers == 0) return;
  throw UserError({.what = fmt::format("this encoder ends in a length adapter (add_adapter), which "
                                       "{} cannot take",
                                       use),
                   .fix = "start from the pre-trained model that it was tuned from"});
}

Architecture Architecture::read(const Value& group) {
  Value root;
  root.set("model", group);
  const config::Reader reader(std::move(root), config::Reader::Unknown::kIgnore);
  config::Section section = reader.section("model");
  Architecture result = declare(section);
  reader.finish();
  return result;
}

Value Architecture::to_config() const {
  std::vector<std::string> layers;
  for (const ConvShape& layer : convolutions.layers) {
    layers.push_back(fmt::format("({},{},{})", layer.channels, layer.kernel, layer.stride));
  }
  Value keys(Value::Map{
      {"conv_feature_layers", Value(fmt::format("[{}]", fmt::join(layers, ",")))},
      {"extractor_mode", name_of(convolution_norm, norm_names())},
      {"conv_bias", Value(convolution_bias)},
  });
  if (reads_filter_banks) keys.put("filter_bank_input", Value(true));
  if (!feature_norm) keys.put("feat_proj_layer_norm", Value(false));
  keys.put_all("", transformer.to_config());
  keys.put_all("", length_adapter.to_config());
  return keys;
}

}  // namespace fairtrain::wav2vec2
