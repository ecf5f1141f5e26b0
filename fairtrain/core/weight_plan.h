#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/config/section.h"

namespace fairtrain {

/// A weight's role in its model.
enum class WeightRole {
  kBody,
  kHead,     ///< What fine-tuning adds after the pre-trained part, such as an output layer.
  kLowRank,  ///< One of LoRA's two factors.
};

/// Where a weight lies in a forward pass. A layer is whatever has a name like `layers.7`.
struct WeightDepth {
  int64_t layers = 0;  ///< The number of layers up to this weight, its own included.
  bool in_layer = false;
};

/// Patterns for weights' names. A pattern matches whole parts between dots, anywhere in a name, and
/// may have the shell's wildcards.
struct NamePatterns {
  std::string option;  ///< For messages.
  std::vector<std::string> patterns;

  bool match(std::string_view name) const;
};

/// The user's choice of which weights train, and how fast. It applies to a model of any family. By
/// default it changes nothing.
struct WeightPlan {
  NamePatterns frozen;
  NamePatterns only_trained;
  int64_t frozen_layers = 0;
  double head_rate_scale = 1;
  double layer_decay = 1;
  NamePatterns without_decay;
  int64_t lora_rank = 0;
  double lora_alpha = 1;
  NamePatterns lora_targets;

  static WeightPlan declare(config::Section& optimization);

  /// Whether the plan freezes any weight.
  bool chooses_weights() const;
  bool trains(std::string_view name, WeightRole role, WeightDepth depth) const;
  /// What multiplies a weight's learning rate, in a model of so many `layers`.
  double rate_scale(WeightRole role, WeightDepth depth, int64_t layers) const;
  /// Throws UserError if the plan names what a model with these weights and layers lacks.
  void require_fit(const std::vector<std::string>& names, int64_t layers) const;
};

/// A weight's name up to the number of its layer, such as "encoder.layers.7"; or empty.
std::string_view layer_of(std::string_view name);

}  // namespace fairtrain
