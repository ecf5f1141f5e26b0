#include "fairtrain/models/av_hubert/fine_tuned.h"

#include <algorithm>

namespace fairtrain::av_hubert {

CtcModel::CtcModel(const Blueprint& blueprint, Runtime runtime)
    : AvModel(blueprint, runtime),
      head_(nn::Linear::make(parameters().root().child("w2v_encoder.proj").as_head(),
                             blueprint.architecture.transformer.width, blueprint.symbols.front(),
                             nn::xavier_uniform(blueprint.architecture.transformer.width,
                                                blueprint.symbols.front()))) {}

std::vector<Packed> CtcModel::classify_frames(const Pass& pass,
                                              const std::vector<std::string>& /*wanted*/) const {
  const Packed frames = encoder()(pass);
  const ops::Noise noise = nn::Layout(pass, frames).noise().child("proj");
  return {{head_(nn::dropout(frames.values, blueprint().options.final_dropout, noise, pass.step)),
           frames.lengths}};
}

ActivationBytes CtcModel::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  // In fp32 and padded: the scores with their gradient, and a table of paths each way.
  const Lengths& frames = clip_frames(batch);
  const int64_t per_frame = 4 * blueprint().symbols.front() + 2 * frames.padded;
  return encoder().activation_bytes(batch, kernels) +
         std::ssize(frames.rows) * frames.padded * per_frame * int64_t{sizeof(float)};
}

Seq2SeqModel::Seq2SeqModel(const Blueprint& blueprint, Runtime runtime)
    : AvModel(blueprint, runtime),
      decoder_(parameters().root().child("decoder").as_head(), blueprint.options.decoder,
               blueprint.symbols.front()) {
  const int64_t encoder_width = blueprint.architecture.transformer.width;
  if (blueprint.options.decoder.width() == encoder_width) return;
  throw UserError(
      {.what = fmt::format("model.decoder_embed_dim is {}, but the encoder's width is {}",
                           blueprint.options.decoder.width(), encoder_width),
       .fix =
           fmt::format("set model.decoder_embed_dim={}, or use the recipe for this size of model",
                       encoder_width)});
}

int64_t Seq2SeqModel::source_length(const Batch& batch) const {
  // The original keeps audio as [clips, width, frames].
  return batch.streams.contains(kAudioRows) ? batch.stream(kAudioRows).values.size(2)
                                            : frames_of(batch).padded;
}

ActivationBytes Seq2SeqModel::activation_bytes(const BatchShape& batch, Kernels kernels) const {
  return encoder().activation_bytes(batch, kernels) +
         decoder_.activation_bytes(batch.stream(kTarget), clip_frames(batch).rows, kernels);
}

OpUses Seq2SeqModel::tuned_ops() const {
  OpUses uses = encoder().tuned_ops();
  std::ranges::copy(decoder_.tuned_ops(), std::back_inserter(uses));
  return uses;
}

}  // namespace fairtrain::av_hubert
