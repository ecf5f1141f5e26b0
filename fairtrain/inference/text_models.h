#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/search/beam_search.h"

namespace fairtrain::inference {

/// The models of an ensemble, which colons separate.
std::vector<std::string> split_model_paths(const std::string& paths);

/// The model that fairtrain-generate runs, or several with one dictionary.
class TextModels {
 public:
  /// `paths` is separated by colons. Throws UserError.
  TextModels(const std::string& paths, const LoadRequest& request, const Catalog& catalog);

  const Model& first() const { return *models_.front().model; }
  const Dictionaries& dictionaries() const { return models_.front().dictionaries; }
  /// The first model's, with the fewest positions that any has.
  const TextFormat& format() const { return format_; }
  at::Device device() const { return first().parameters().runtime().device; }
  /// Empty if the model generates no text.
  const search::Ensemble& generators() const { return generators_; }

 private:
  std::vector<LoadedModel> models_;
  TextFormat format_;
  search::Ensemble generators_;
};

}  // namespace fairtrain::inference
