#pragma once

#include <memory>

#include "fairtrain/capabilities/frame_encoder.h"
#include "fairtrain/core/model.h"
#include "fairtrain/models/av_hubert/encoder.h"
#include "fairtrain/models/av_hubert/options.h"

namespace fairtrain::av_hubert {

/// All that decides a model's tensors, and how it reads clips.
struct Blueprint {
  ModelOptions options;
  Architecture architecture;
  data::ClipFormat format;
  /// The `model` group of the run that pre-trained the encoder, with just the keys that it stored.
  config::Value pre_training_group;
  /// The shape of the units' embeddings, which fine-tuning carries along unused; or empty.
  std::vector<int64_t> carried_embeddings;
  std::vector<int64_t> symbols;  ///< The size of each dictionary.
  std::string piece_model;       ///< The bytes of a decoder's tokenizer; may be empty.

  /// Adds to a run's config what its own options may lack. See Model::describe.
  void describe(config::Value& config) const;
};

/// What the family's three models share: an encoder, which each follows with a head of its own.
class AvModel : public Model, public ClipModel, public FrameEncoder {
 public:
  /// Its parameters are not yet allocated. Throws UserError.
  static std::unique_ptr<AvModel> make(const Blueprint& blueprint, Runtime runtime);

  const data::ClipFormat& clip_format() const override { return blueprint_.format; }

  int64_t layers() const override { return blueprint_.architecture.transformer.layers; }
  int64_t width() const override { return blueprint_.architecture.transformer.width; }
  Packed layer_output(const Batch& batch, int64_t depth) const override {
    return encoder_(Pass::over(batch), depth);
  }

  bool couples_utterances() const override { return blueprint_.format.modalities.video; }
  OpUses tuned_ops() const override { return encoder_.tuned_ops(); }
  void describe(config::Value& config) const override { blueprint_.describe(config); }
  checkpoint::Attachments attachments() const override;

 protected:
  AvModel(Blueprint blueprint, Runtime runtime);

  const Blueprint& blueprint() const { return blueprint_; }
  const Encoder& encoder() const { return encoder_; }

 private:
  Scope encoder_scope();

  Blueprint blueprint_;
  Encoder encoder_;
};

/// Reads options from a group as a file stores it. Throws UserError.
template <class Options>
Options read_stored_group(const config::Value& group) {
  config::Value root;
  root.set("model", group);
  const config::Reader reader(std::move(root), config::Reader::Unknown::kIgnore);
  config::Section section = reader.section("model");
  Options options = Options::declare(section);
  reader.finish();
  return options;
}

}  // namespace fairtrain::av_hubert
