#include "fairtrain/app/catalog.h"

#include "fairtrain/criteria/ctc.h"
#include "fairtrain/criteria/pre_training.h"
#include "fairtrain/models/wav2vec2/fine_tuning.h"
#include "fairtrain/models/wav2vec2/pre_training.h"
#include "fairtrain/tasks/audio/audio_tasks.h"

namespace fairtrain::app {

Catalog builtin_catalog() {
  Catalog catalog;
  tasks::register_audio_tasks(catalog);
  wav2vec2::register_fine_tuning(catalog);
  wav2vec2::register_pre_training(catalog);
  criteria::register_ctc(catalog);
  criteria::register_wav2vec(catalog);
  criteria::register_hubert(catalog);
  return catalog;
}

}  // namespace fairtrain::app
