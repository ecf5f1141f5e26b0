#pragma once

#include <functional>
#include <optional>
#include <string>

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// Adds a state dict's tensors to `model.weights`, in fp32, under the names that `rename` gives.
/// Throws UserError for the weights of a part that we would silently leave out, since
/// `model.architecture` lacks it.
void add_weights(Pretrained& model, const checkpoint::Node& state_dict,
                 const std::function<std::string(const std::string&)>& rename);

/// Removes a classifier's two layers from `model.weights` and returns them.
PretrainedClassifier take_classifier(Pretrained& model, std::vector<std::string> classes);

/// Removes the linear layer `name` from `model.weights` and returns it, without symbols.
std::optional<PretrainedHead> take_head(Pretrained& model, const std::string& name);

}  // namespace fairtrain::wav2vec2
