#include "fairtrain/app/catalog.h"

#include "fairtrain/criteria/ctc.h"
#include "fairtrain/criteria/pre_training.h"
#include "fairtrain/models/wav2vec2/family.h"
#include "fairtrain/optim/adam.h"
#include "fairtrain/tasks/audio/audio_tasks.h"

namespace fairtrain::app {
namespace {

Catalog make_catalog() {
  Catalog catalog;
  optim::register_adam(catalog);
  for (const schedule::Kind& kind : schedule::builtin_schedules()) catalog.schedules.add(kind);
  tasks::register_audio_tasks(catalog);
  criteria::register_ctc(catalog);
  criteria::register_hubert(catalog);

  wav2vec2::register_family(catalog);
  return catalog;
}

}  // namespace

const Catalog& builtin_catalog() {
  static const Catalog catalog = make_catalog();
  return catalog;
}

}  // namespace fairtrain::app
