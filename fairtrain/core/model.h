#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/config/value.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/core/parameters.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/core/runtime.h"

namespace fairtrain {

/// The audio that a model takes.
struct AudioInput {
  int64_t sample_rate = 16000;
  bool normalize = false;  ///< Each waveform is brought to zero mean and unit variance.
  /// The frames that so many samples give; none for a clip that is too short.
  std::function<int64_t(int64_t samples)> frames;
  int64_t fewest_frames = 1;  ///< Of an utterance to train on.
  bool drop_silence = false;  ///< Before it is normalised.
};

/// Weights, and whichever capabilities the model inherits beside this class. There is no universal
/// forward(): a criterion asks for the capability that it needs.
class Model {
 public:
  explicit Model(Runtime runtime) : parameters_(runtime) {}
  virtual ~Model() = default;

  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }

  virtual AudioInput audio_input() const = 0;

  /// An estimate of the most bytes that a training pass holds beside the weights and gradients,
  /// once nothing is frozen any more. The utterances are padded to `longest` samples.
  virtual ActivationBytes activation_bytes(const std::vector<int64_t>& lengths, int64_t longest,
                                           Kernels kernels) const = 0;

  /// Each way in which a pass calls a tuned op. common.kernels=auto tries just these.
  virtual OpUses tuned_ops() const { return {}; }

  /// Adds to a run's config what the model took from other files, so that a checkpoint with that
  /// config needs none of them.
  virtual void describe(config::Value& config) const = 0;

 private:
  Parameters parameters_;
};

/// The capability of scoring every symbol at every frame.
class FrameClassifier {
 public:
  static constexpr std::string_view kAbility = "classify frames";

  virtual ~FrameClassifier() = default;

  /// Logits for all of the pass's utterances in turn, [frames, symbols], in the model's precision.
  virtual Packed classify_frames(const Pass& pass) const = 0;
};

/// The capability of doing so in two alphabets at once: those of kTarget and of kSecondTarget.
class TwoWayClassifier {
 public:
  static constexpr std::string_view kAbility = "classify frames in two alphabets";

  virtual ~TwoWayClassifier() = default;

  virtual std::array<Packed, 2> classify_both_ways(const Pass& pass) const = 0;
};

/// Throws UserError if the model cannot do what `user` needs.
template <class Capability>
const Capability& require_capability(const Model& model, std::string_view user) {
  if (const auto* able = dynamic_cast<const Capability*>(&model)) return *able;
  throw UserError({.what = fmt::format("{} needs a model that can {}", user, Capability::kAbility),
                   .fix = "choose a model._name and a criterion._name that belong together"});
}

}  // namespace fairtrain
