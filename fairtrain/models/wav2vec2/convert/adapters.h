/// MMS's adapters: a narrow block in each layer, which with the output layer makes one language.
/// Everything here throws UserError.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

/// The files in which a Hugging Face folder may have a language's weights, the preferred one first.
std::vector<std::string> adapter_file_names(const std::string& language);
std::filesystem::path adapter_in_folder(const std::filesystem::path& folder,
                                        const std::string& language);
/// The part of a fairseq checkpoint that holds a language. It is laid out like a checkpoint.
const checkpoint::Node& adapter_in_checkpoint(const checkpoint::Node& content,
                                              const std::string& language);

/// Gives a weight of a fairseq adapter transformers' name and shape. Other weights are unchanged.
std::pair<std::string, at::Tensor> from_fairseq_adapter(const std::string& name,
                                                        const at::Tensor& tensor,
                                                        const std::string& source);

/// Gives the model adapters of this inner width, in place of any that it has. At first they add
/// nothing.
void renew_adapters(Pretrained& model, int64_t inner_width, RandomKey key);

}  // namespace fairtrain::wav2vec2
