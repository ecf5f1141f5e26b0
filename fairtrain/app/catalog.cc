#include "fairtrain/app/catalog.h"

#include "fairtrain/criteria/ctc.h"
#include "fairtrain/models/wav2vec2/fine_tuning.h"
#include "fairtrain/tasks/audio_tasks.h"

namespace fairtrain::app {

Catalog builtin_catalog() {
  Catalog catalog;
  tasks::register_audio_tasks(catalog);
  models::register_wav2vec2(catalog);
  criteria::register_ctc(catalog);
  return catalog;
}

}  // namespace fairtrain::app
