#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

/// Adds `audio_finetuning`, and the fine-tuning forms of `audio_pretraining` and
/// `hubert_pretraining`.
void register_audio_tasks(Catalog& catalog);

}  // namespace fairtrain::tasks
