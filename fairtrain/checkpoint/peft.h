#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "fairtrain/checkpoint/model_files.h"

namespace fairtrain::checkpoint {

/// The names in optimization.train_only of the run that wrote a checkpoint.
std::vector<std::string> trained_parts(const Node& content);

/// Writes the LoRA of `files` into `folder` as PEFT saves it. `rename` gives transformers' name for
/// a factor, and `head` has the tensors that trained whole, under their names there. Throws
/// UserError if there is no LoRA, or if other weights trained too.
void write_peft(const ModelFiles& files,
                const std::function<std::string(const std::string&)>& rename,
                const std::map<std::string, at::Tensor>& head, const std::filesystem::path& folder);

}  // namespace fairtrain::checkpoint
