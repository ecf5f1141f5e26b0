#pragma once

#include <nlohmann/json.hpp>

#include "fairtrain/base/files.h"
#include "fairtrain/checkpoint/file.h"
#include "fairtrain/data/cuts/cut_list.h"
#include "fairtrain/models/zipformer/stored_model.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"
#include "tests/support/tensors.h"

namespace fairtrain::zipformer {

/// What icefall has recorded. tests/fixtures/zipformer/README.md has the tolerances.

using Json = nlohmann::ordered_json;
using testing::largest_difference;
using testing::relative_error;
using testing::to_vector;

inline std::filesystem::path recorded(const std::string& name) {
  return testing::fixture("zipformer") / name;
}

inline Json recorded_facts(const std::string& name) {
  return Json::parse(read_file(recorded(name + ".json")));
}

inline NamedTensors recorded_tensors(const std::string& name) {
  NamedTensors tensors;
  const checkpoint::Node content = checkpoint::read(recorded(name + ".safetensors"));
  for (const auto& [key, value] : content.as<checkpoint::Node::Dict>())
    tensors[key] = value.as<at::Tensor>();
  return tensors;
}

inline ModelFiles recorded_files(const std::string& name) {
  const std::filesystem::path file = recorded("checkpoints/" + name + ".pt");
  return ModelFiles::of_checkpoint(checkpoint::read(file), file);
}

/// A cut of the recorded manifests, with its paths made absolute.
inline data::Cut recorded_cut(const std::string& id) {
  for (const char* name :
       {"train-all-shuf", "dev-clean", "dev-other", "musan_cuts", "special_cuts"}) {
    const auto list =
        data::CutList::read(data::find_cut_list(recorded("fbank"), name).value_or(""), true);
    for (int64_t row = 0; row < list->size(); ++row) {
      data::Cut cut = list->at(row);
      for (data::Cut::Track& track : cut.tracks) {
        if (track.features) track.features->path = recorded(track.features->path);
        if (track.audio) track.audio->file = recorded(track.audio->file);
      }
      if (cut.id == id) return cut;
    }
  }
  throw std::out_of_range("there is no cut " + id);
}

/// The recipe of `--arch zipformer` with these flags, by their names.
inline run::Recipe recipe_of(const Json& flags) {
  std::vector<std::string> words = {"--arch", "zipformer"};
  for (const auto& [name, value] : flags.items())
    words.insert(words.end(),
                 {"--" + name, value.is_string() ? value.get<std::string>() : value.dump()});
  return testing::recipe_of_arguments(words);
}

}  // namespace fairtrain::zipformer
