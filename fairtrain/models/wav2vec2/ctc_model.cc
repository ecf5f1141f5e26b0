#include "fairtrain/models/wav2vec2/ctc_model.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/models/wav2vec2/convert/fairseq_order.h"

namespace fairtrain::wav2vec2 {

CtcOptions CtcOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  return {
      .encoder = EncoderOptions::declare(reader, EncoderOptions::Stage::kFineTuning),
      .final_dropout = model.option("final_dropout", 0.0, "Dropout before the output layer.",
                                    config::in_range(0, 1)),
      .frozen_updates = nn::declare_frozen_updates(model),
  };
}

CtcModel::CtcModel(Runtime runtime, const ModelShape& shape, const OutputShape& outputs,
                   const CtcOptions& options)
    : Model(runtime),
      shape_(shape),
      outputs_(outputs),
      options_(options),
      encoder_(parameters().root().child(kEncoderName).frozen_until(options.frozen_updates),
               shape.encoder, options.encoder) {
  if (outputs.extra_layers > 0 && shape.encoder.architecture.transformer.variant.positions ==
                                      nn::LayerVariant::Positions::kGatedBuckets) {
    throw UserError(
        {.what = "WavLM takes no additional layers", .fix = "use model._name=wav2vec_ctc"});
  }
  for (int64_t i = 0; i < outputs.extra_layers; ++i) {
    extra_layers_.emplace_back(
        parameters().root().child(kExtraLayersName).as_head().child(std::to_string(i)),
        shape.encoder.architecture.transformer.layer(), options.encoder.dropouts,
        nn::InitStyle::kPlain, options.encoder.recompute_layers);
  }
  add_head(kTarget, kHeadName, outputs.symbols);
  if (outputs.second_symbols > 0) add_head(kSecondTarget, kSecondHeadName, outputs.second_symbols);
  list_in_fairseq_order(parameters());
}

void CtcModel::add_head(std::string_view stream, std::string_view name, int64_t symbols) {
  const int64_t inputs = shape_.encoder.architecture.transformer.width;
  heads_.push_back({.stream = std::string(stream),
                    .label = std::string(name.substr(name.rfind('.') + 1)),
                    .linear = nn::Linear::make(parameters().root().child(name).as_head(), inputs,
                                               symbols, nn::xavier_uniform(inputs, symbols))});
}

std::vector<std::string> CtcModel::heads() const {
  std::vector<std::string> streams;
  for (const Head& head : heads_) streams.push_back(head.stream);
  return streams;
}

Packed CtcModel::through_extra_layers(Packed frames, const Pass& pass) const {
  if (extra_layers_.empty()) return frames;
  const nn::Layout layout(pass, frames);
  const ops::Noise noise = layout.noise().child("extra layers");
  for (size_t i = 0; i < extra_layers_.size(); ++i) {
    frames.values =
        extra_layers_[i](
            {.values = frames.values},
            {.boundaries = layout.boundaries(), .noise = noise.child(i), .places = layout.places()},
            pass.step)
            .values;
    pass.step.inspect(fmt::format("additional_layer.{}", i), frames.values);
  }
  return frames;
}

Packed CtcModel::classify(const Packed& frames, const Head& head, const Pass& pass) const {
  at::Tensor x = frames.values;
  if (options_.final_dropout > 0) {
    const ops::Noise noise = nn::Layout(pass, frames).noise().child(head.label);
    x = nn::dropout(x, options_.final_dropout, noise, pass.step);
  }
  const at::Tensor logits = head.linear(x);
  pass.step.inspect(head.label, logits);
  return {logits, frames.lengths};
}

std::vector<Packed> CtcModel::classify_frames(const Pass& pass,
                                              const std::vector<std::string>& wanted) const {
  const Packed frames = encoder_(pass);
  std::vector<Packed> logits;
  for (const std::string& stream : wanted) {
    const auto head = std::ranges::find(heads_, stream, &Head::stream);
    FT_CHECK(head != heads_.end(), "the model has no head '{}'", stream);
    const bool last = &*head == &heads_.back();
    logits.push_back(classify(last ? through_extra_layers(frames, pass) : frames, *head, pass));
  }
  return logits;
}

ActivationBytes CtcModel::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  const auto& [lengths, longest] = batch.stream(kAudio);
  // CTC pads to the longest utterance, in fp32. It keeps the scores and their gradient, and a table
  // of paths each way, which speech of one letter in three frames fills to 2/3 frames x frames.
  const Architecture& architecture = shape_.encoder.architecture;
  const int64_t frames = architecture.output_frames(longest), tables = std::ssize(heads_);
  const int64_t loss =
      std::ssize(lengths) * frames *
      (4 * (outputs_.symbols + outputs_.second_symbols) + tables * 4 * frames / 3) *
      int64_t{sizeof(float)};
  ActivationBytes bytes = encoder_.activation_bytes(lengths, longest, kernels) + loss;
  for (const nn::TransformerLayer& layer : extra_layers_) {
    std::vector<int64_t> each = lengths;
    for (int64_t& length : each) length = architecture.output_frames(length);
    const auto [whole, input] = layer.kept_bytes(each, kernels);
    bytes.as_configured += options_.encoder.recompute_layers ? input : whole;
    bytes.if_recomputing += input;
  }
  return bytes;
}

void CtcModel::describe(config::Value& config) const {
  shape_.describe(config, "model.w2v_args.model");
}

std::string ctc_model_name(Variant variant, const OutputShape& outputs) {
  if (outputs.second_symbols > 0) return "wav2vec_ctc2";
  if (outputs.extra_layers > 0) return "wav2vec_ctc3";
  return variant == Variant::kHubert ? "hubert_ctc" : "wav2vec_ctc";
}

}  // namespace fairtrain::wav2vec2
