#pragma once

#include <filesystem>

#include "fairtrain/checkpoint/average.h"
#include "fairtrain/models/transformer/convert/stored_model.h"

namespace fairtrain::transformer {

/// Each of these checks that the model is whole, and may throw UserError.

/// Fills a folder that transformers loads, with the tokenizer if it is GPT-2's kind.
void export_hugging_face(const StoredModel& model, const std::filesystem::path& folder);

/// Fills a folder with LoRA's factors and any classifier, for PEFT. `model` was read from `files`.
void export_peft(const StoredModel& model, const ModelFiles& files,
                 const std::filesystem::path& folder);
/// Writes a checkpoint that fairseq loads strictly. It has the dictionaries, which fairseq ignores.
void export_fairseq(const StoredModel& model, const std::filesystem::path& file);

checkpoint::BareModel to_bare_model(const StoredModel& model);

/// Every tensor of the model in fp32, in fairseq's order. Tied ones share their memory.
checkpoint::Node::Dict whole_weights(const StoredModel& model);

}  // namespace fairtrain::transformer
