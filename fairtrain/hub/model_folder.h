#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

/// What all folders that transformers saves have in common. Everything here throws UserError.
namespace fairtrain::hub {

/// The `model_type` of the folder's config.json.
std::string model_type(const std::filesystem::path& folder);

/// The one file of weights, or every shard. Safetensors come before pickles.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& folder);

/// Fetches a model and returns its folder in the cache. `choose` is shown the folder as soon as it
/// has config.json, and names the files to fetch beside the weights, of which the repository may
/// lack any.
std::filesystem::path download_model(
    const std::string& address,
    const std::function<std::vector<std::string>(const std::filesystem::path&)>& choose);

}  // namespace fairtrain::hub
