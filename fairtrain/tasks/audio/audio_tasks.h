#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

/// Adds `audio_finetuning`, `audio_pretraining`, `hubert_pretraining`, `audio_multitraining` and
/// `audio_classification`.
void register_audio_tasks(Catalog& catalog);

}  // namespace fairtrain::tasks
