#include "fairtrain/units/frame_features.h"

#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/units/mfcc.h"

namespace fairtrain::units {

FrameFeatures FrameFeatures::mfcc(at::Device device) {
  return {.name = "MFCCs",
          .input = {.sample_rate = Mfcc::kSampleRate, .frames = Mfcc::frames},
          .width = Mfcc::kWidth,
          .frames_per_second = static_cast<double>(Mfcc::kSampleRate) / Mfcc::kHop,
          .compute = [mfcc = Mfcc(device)](const Batch& batch) {
            return mfcc(batch.stream(kAudio).values[0]);
          }};
}

FrameFeatures FrameFeatures::layer_of(const std::filesystem::path& model, int64_t layer,
                                      at::Device device) {
  const wav2vec2::Pretrained source = wav2vec2::read_pretrained(model);
  const wav2vec2::ModelShape shape = wav2vec2::shape_of(source);
  const wav2vec2::Architecture& architecture = shape.encoder.architecture;
  if (layer < 0 || layer > architecture.transformer.layers) {
    throw UserError({.what = fmt::format("there is no layer {}", layer),
                     .where = source.source,
                     .fix = fmt::format("give --layer from 1 to {}, or 0 for the first one's input",
                                        architecture.transformer.layers)});
  }
  const auto parameters = std::make_shared<Parameters>(Runtime{device});
  const auto encoder = std::make_shared<wav2vec2::Encoder>(parameters->root(), shape.encoder,
                                                         wav2vec2::EncoderOptions{});
  NamedTensors weights;
  for (const Parameters::Entry& entry : parameters->entries()) {
    if (entry.name == "mask_emb") continue;
    weights[entry.name] = wav2vec2::stored_weight(source, entry.name, entry.shape);
  }
  parameters->allocate(weights, RandomKey(0));
  return {
      .name = fmt::format("layer {}", layer),
      .input = shape.audio_input(),
      .width = architecture.transformer.width,
      .frames_per_second = static_cast<double>(shape.sample_rate) / architecture.convolutions.hop(),
      .compute = [parameters, encoder, layer](const Batch& batch) {
        return encoder->layer_output(batch, layer).values;
      }};
}

}  // namespace fairtrain::units
