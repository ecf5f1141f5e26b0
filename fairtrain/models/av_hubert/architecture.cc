#include "fairtrain/models/av_hubert/architecture.h"

namespace fairtrain::av_hubert {

Architecture Architecture::declare(config::Section& section) {
  const Architecture shape{
      .transformer = nn::SpeechTransformerShape::declare(section),
      .audio_width = section.option<int64_t>(
          "audio_feat_dim", -1,
          "The width of a row of audio; by default 26 x task.stack_order_audio."),
      .resnet_widths = section.option<std::vector<int64_t>>(
          "resnet_widths", {64, 128, 256, 512},
          "The channels of the ResNet's four stages. A stored model's weights tell its own.",
          config::in_range(1, 1U << 16U)),
      .learned_slopes = section.choice("resnet_relu_type", "prelu", {"prelu", "relu"},
                                       "The ResNet's activation.") == "prelu",
      .fusion = section.choice<Fusion>("modality_fuse",
                                       {{"concat", Fusion::kConcat}, {"add", Fusion::kAdd}},
                                       "How audio and video are joined."),
      .stream_layers = section.option<int64_t>(
          "sub_encoder_layers", 0, "Transformer layers for each stream, before they are joined.",
          config::in_range(0, 1000)),
  };
  section.require(shape.resnet_widths.size() == 4, "resnet_widths", "the ResNet has four stages",
                  "give four widths, such as [64,128,256,512]");
  return shape;
}

config::Value Architecture::to_config() const {
  using config::Value;
  Value keys = transformer.to_config();
  keys.put("audio_feat_dim", Value(audio_width));
  keys.put("resnet_widths", Value(Value::List(resnet_widths.begin(), resnet_widths.end())));
  keys.put("resnet_relu_type", Value(std::string(learned_slopes ? "prelu" : "relu")));
  keys.put("modality_fuse", Value(std::string(fusion == Fusion::kConcat ? "concat" : "add")));
  keys.put("sub_encoder_layers", Value(stream_layers));
  return keys;
}

}  // namespace fairtrain::av_hubert
