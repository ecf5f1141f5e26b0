#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "fairtrain/base/error.h"
#include "fairtrain/checkpoint/format.h"
#include "fairtrain/config/value.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/core/dictionaries.h"
#include "fairtrain/core/evaluation.h"
#include "fairtrain/core/parameters.h"
#include "fairtrain/core/pass.h"
#include "fairtrain/core/runtime.h"

namespace fairtrain {

/// Weights, and whichever capabilities the model inherits beside this class. There is no universal
/// forward(): a criterion asks for the capability that it needs.
class Model {
 public:
  explicit Model(Runtime runtime) : parameters_(runtime) {}
  virtual ~Model() = default;

  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }

  /// An estimate of the most bytes that a training pass holds beside the weights and gradients,
  /// once nothing is frozen any more.
  virtual ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const = 0;

  /// Whether an utterance's outputs depend on the others of its microbatch, as under a batch norm.
  /// Such a microbatch is never split. Outputs must never depend on the other microbatches of a
  /// merged pass.
  virtual bool couples_utterances() const { return false; }

  /// Whether several microbatches in one pass are faster than a pass for each.
  virtual bool gains_from_merging() const { return true; }

  /// Each way in which a pass calls a tuned op. common.kernels=auto checks just these.
  virtual OpUses tuned_ops() const { return {}; }

  /// Adds to a run's config what the model took from other files, so that a checkpoint with that
  /// config needs none of them.
  virtual void describe(config::Value& config) const = 0;

  /// What validation generates and measures beside the criterion's and the task's own.
  virtual std::vector<Evaluation> evaluations(const Dictionaries& /*dictionaries*/) const {
    return {};
  }

  /// If `content` is a checkpoint of this model's original trainer, and that is not fairseq: the
  /// state of its run, in the layout of fairtrain's own (docs/checkpoints.md). Throws UserError.
  virtual std::optional<checkpoint::Node> translate_run(
      const checkpoint::Node& /*content*/, const std::filesystem::path& /*file*/) const {
    return std::nullopt;
  }

  /// Files that every checkpoint is to carry, such as a tokenizer's.
  virtual checkpoint::Attachments attachments() const { return {}; }

 private:
  Parameters parameters_;
};

/// Throws UserError if the model cannot do what `user` needs.
template <class Capability>
const Capability& require_capability(const Model& model, std::string_view user) {
  if (const auto* able = dynamic_cast<const Capability*>(&model)) return *able;
  throw UserError(
      {.what = fmt::format("{} needs a model that can {}", user, Capability::kAbility),
       .fix = "choose a model._name, a task._name and a criterion._name that belong together"});
}

}  // namespace fairtrain
