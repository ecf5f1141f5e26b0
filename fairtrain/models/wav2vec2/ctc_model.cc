#include "fairtrain/models/wav2vec2/ctc_model.h"

namespace fairtrain::wav2vec2 {

CtcOptions CtcOptions::declare(const config::Reader& reader) {
  config::Section model = reader.section("model");
  return {
      .encoder = EncoderOptions::declare(reader, EncoderOptions::Stage::kFineTuning),
      .final_dropout = model.option("final_dropout", 0.0, "Dropout before the output layer.",
                                    config::in_range(0, 1)),
      .frozen_updates = model.option<int64_t>(
          "freeze_finetune_updates", 0, "Updates at the start that train the output layer alone.",
          config::at_least(0)),
  };
}

/// The first output layer reads the encoder, and the second the extra layers.
class CtcModel::TwoWay : public CtcModel, public TwoWayClassifier {
 public:
  TwoWay(Runtime runtime, const ModelShape& shape, const OutputShape& outputs,
         const CtcOptions& options)
      : CtcModel(runtime, shape, outputs, options),
        second_head_(add_head(kSecondHeadName, outputs.second_symbols)) {}

  Packed classify_frames(const Pass& pass) const override {
    return classify(encoder_(pass), head_, pass);
  }

  std::array<Packed, 2> classify_both_ways(const Pass& pass) const override {
    const Packed frames = encoder_(pass);
    return {classify(frames, head_, pass), classify(refine(frames, pass), second_head_, pass)};
  }

 private:
  nn::Linear second_head_;
};

std::unique_ptr<CtcModel> CtcModel::make(Runtime runtime, const ModelShape& shape,
                                         const OutputShape& outputs, const CtcOptions& options) {
  if (outputs.second_symbols > 0) return std::make_unique<TwoWay>(runtime, shape, outputs, options);
  return std::unique_ptr<CtcModel>(new CtcModel(runtime, shape, outputs, options));
}

CtcModel::CtcModel(Runtime runtime, const ModelShape& shape, const OutputShape& outputs,
                   const CtcOptions& options)
    : Model(runtime),
      shape_(shape),
      outputs_(outputs),
      options_(options),
      encoder_(parameters().root().child(kEncoderName).frozen_until(options.frozen_updates),
               shape.encoder, options.encoder) {
  for (int64_t i = 0; i < outputs.extra_layers; ++i) {
    extra_layers_.emplace_back(parameters().root().child(kExtraLayersName).child(std::to_string(i)),
                               shape.encoder.architecture.transformer, options.encoder.dropouts,
                               nn::TransformerLayer::InitStyle::kPlain,
                               options.encoder.recompute_layers);
  }
  head_ = add_head(kHeadName, outputs.symbols);
}

nn::Linear CtcModel::add_head(std::string_view name, int64_t symbols) {
  const int64_t width = shape_.encoder.architecture.transformer.width;
  return nn::Linear::make(parameters().root().child(name), width, symbols,
                          nn::xavier_uniform(width, symbols));
}

Packed CtcModel::refine(Packed frames, const Pass& pass) const {
  if (extra_layers_.empty()) return frames;
  const nn::Layout layout(pass, frames);
  const ops::Noise noise = layout.noise().child("extra layers");
  for (size_t i = 0; i < extra_layers_.size(); ++i) {
    frames.values =
        extra_layers_[i]({.values = frames.values}, layout.boundaries(), noise.child(i), pass.step)
            .values;
    pass.step.inspect(fmt::format("additional_layer.{}", i), frames.values);
  }
  return frames;
}

Packed CtcModel::classify(const Packed& frames, const nn::Linear& head, const Pass& pass) const {
  const std::string_view name = &head == &head_ ? "proj" : "proj2";
  at::Tensor x = frames.values;
  if (options_.final_dropout > 0) {
    const ops::Noise noise = nn::Layout(pass, frames).noise().child(name);
    x = nn::dropout(x, options_.final_dropout, noise, pass.step);
  }
  const at::Tensor logits = head(x);
  pass.step.inspect(name, logits);
  return {logits, frames.lengths};
}

Packed CtcModel::classify_frames(const Pass& pass) const {
  return classify(refine(encoder_(pass), pass), head_, pass);
}

ActivationBytes CtcModel::activation_bytes(const std::vector<int64_t>& lengths, int64_t longest,
                                           Kernels kernels) const {
  // CTC pads to the longest utterance, in fp32. It keeps the scores and their gradient, and a table
  // of paths each way, which speech of one letter in three frames fills to 2/3 frames x frames.
  const ConvStack& stack = shape_.encoder.architecture.convolutions;
  const int64_t frames = stack.frames(longest), heads = outputs_.second_symbols > 0 ? 2 : 1;
  const int64_t loss = std::ssize(lengths) * frames *
                       (4 * (outputs_.symbols + outputs_.second_symbols) + heads * 4 * frames / 3) *
                       int64_t{sizeof(float)};
  ActivationBytes bytes = encoder_.activation_bytes(lengths, longest, kernels) + loss;
  for (const nn::TransformerLayer& layer : extra_layers_) {
    std::vector<int64_t> each = lengths;
    for (int64_t& length : each) length = stack.frames(length);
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
