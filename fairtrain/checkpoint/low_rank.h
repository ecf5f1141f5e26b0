#pragma once

#include <map>
#include <string>
#include <string_view>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// LoRA's factors in a checkpoint. It stores a layer's untouched `NAME.weight`, and beside that
/// `NAME.lora_A.weight` and `NAME.lora_B.weight`.
struct LowRankFactors {
  static constexpr std::string_view kDown = "lora_A";
  static constexpr std::string_view kUp = "lora_B";

  std::map<std::string, at::Tensor> tensors;  ///< By full name. Empty for a model without LoRA.
  double alpha = 1;

  static bool is_factor(std::string_view name);
  /// Removes the factors from a checkpoint's model. Throws UserError.
  static LowRankFactors take_from(Node& content);
  /// Adds each update to its weight, in the checkpoint that they were taken from. Throws UserError.
  void merge_into(Node& content) const;
};

}  // namespace fairtrain::checkpoint
