#include "fairtrain/core/stored_weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fairtrain/base/error.h"

namespace fairtrain {

NamedTensors weights_in(const checkpoint::Node& content) {
  NamedTensors weights;
  for (const auto& [name, value] : content.at("model").as<checkpoint::Node::Dict>()) {
    if (const auto* tensor = value.get<at::Tensor>()) weights[name] = *tensor;
  }
  return weights;
}

const at::Tensor& stored_weight(const NamedTensors& stored, const std::string& name,
                                const std::vector<int64_t>& shape, const std::string& source) {
  const auto found = stored.find(name);
  if (found == stored.end()) {
    throw UserError(
        {fmt::format("the model has no tensor '{}'", name), source,
         "use a whole model, as its trainer saved it, with the options that it was trained with"});
  }
  if (found->second.sizes() != at::IntArrayRef(shape)) {
    throw UserError(
        {fmt::format("the tensor '{}' has the shape {}, but the model's config needs {}", name,
                     found->second.sizes().vec(), shape),
         source, "give the model's options the values that it was trained with"});
  }
  return found->second;
}

void allocate_stored(Parameters& parameters, const NamedTensors& stored,
                     const std::string& source) {
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (entry.tied_to.empty()) stored_weight(stored, entry.name, entry.shape, source);
  }
  parameters.allocate(stored, RandomKey(0));
}

}  // namespace fairtrain
