#include "fairtrain/hub/model_folder.h"

#include <array>
#include <set>

#include "fairtrain/hub/hub.h"
#include "fairtrain/hub/settings.h"

namespace fairtrain::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::array kWeightFiles{"model.safetensors", "pytorch_model.bin"};

bool fetch_weights(Snapshot& snapshot) {
  for (const std::string name : kWeightFiles) {
    if (snapshot.fetch(name)) return true;
    if (!snapshot.fetch(name + ".index.json")) continue;
    const Settings shards = Settings(snapshot.folder() / (name + ".index.json")).part("weight_map");
    for (const auto& weight : shards.values().items()) {
      if (!snapshot.fetch(shards.text(weight.key()))) return false;
    }
    return true;
  }
  return false;
}

}  // namespace

std::string model_type(const fs::path& folder) {
  const fs::path file = folder / "config.json";
  if (!is_file(file)) {
    throw UserError({.what = "this folder has no config.json, so it is not a Hugging Face model",
                     .where = folder.string(),
                     .fix = "for a checkpoint, name the file itself, such as checkpoint_best.pt"});
  }
  return Settings(file).text("model_type");
}

std::vector<fs::path> weight_files(const fs::path& folder) {
  for (const std::string name : kWeightFiles) {
    if (is_file(folder / name)) return {folder / name};
    const Settings shards = Settings(folder / (name + ".index.json")).part("weight_map");
    std::set<fs::path> files;
    for (const auto& weight : shards.values().items()) {
      const fs::path shard = shards.text(weight.key());
      if (shard != shard.filename() || !is_file(folder / shard)) {
        shards.fail(fmt::format("the shard '{}' is not in the model's folder", shard.string()));
      }
      files.insert(folder / shard);
    }
    if (!files.empty()) return {files.begin(), files.end()};
  }
  throw UserError({.what = "this Hugging Face folder has no model.safetensors or pytorch_model.bin",
                   .where = folder.string(),
                   .fix = "download one of them into it"});
}

fs::path download_model(const std::string& address,
                        const std::function<std::vector<std::string>(const fs::path&)>& choose) {
  return download(address, [&](Snapshot& snapshot) {
    for (const std::string& file : choose(snapshot.folder())) snapshot.fetch(file);
    return fetch_weights(snapshot);
  });
}

}  // namespace fairtrain::hub
