#pragma once

#include <filesystem>

#include "fairtrain/models/av_hubert/stored_model.h"

namespace fairtrain::av_hubert {

/// The model as a fairtrain checkpoint would hold it, whichever program wrote it.
checkpoint::BareModel to_bare_model(const StoredModel& model);

/// Writes a checkpoint in the original's layout, with its architecture and its tokenizer inside.
void export_fairseq(const StoredModel& model, const std::filesystem::path& file);

}  // namespace fairtrain::av_hubert
