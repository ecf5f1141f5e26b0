#include "fairtrain/app/catalog.h"

#include "fairtrain/criteria/cross_entropy.h"
#include "fairtrain/criteria/ctc.h"
#include "fairtrain/criteria/pre_training.h"
#include "fairtrain/criteria/sentence_prediction.h"
#include "fairtrain/models/av_hubert/family.h"
#include "fairtrain/models/transformer/family.h"
#include "fairtrain/models/wav2vec2/family.h"
#include "fairtrain/models/zipformer/family.h"
#include "fairtrain/optim/adam.h"
#include "fairtrain/optim/scaled_adam.h"
#include "fairtrain/tasks/audio/audio_tasks.h"
#include "fairtrain/tasks/clips/clip_task.h"
#include "fairtrain/tasks/cuts/cut_task.h"
#include "fairtrain/tasks/text/text_task.h"

namespace fairtrain::app {
namespace {

Catalog make_catalog() {
  Catalog catalog;
  optim::register_adam(catalog);
  optim::register_scaled_adam(catalog);
  for (const schedule::Kind& kind : schedule::builtin_schedules()) catalog.schedules.add(kind);
  tasks::register_audio_tasks(catalog);
  criteria::register_ctc(catalog);
  criteria::register_unit_prediction(catalog);

  wav2vec2::register_family(catalog);
  tasks::register_text_tasks(catalog);
  criteria::register_token_criteria(catalog);
  criteria::register_sentence_prediction(catalog);
  transformer::register_family(catalog);
  tasks::register_clip_task(catalog);
  av_hubert::register_family(catalog);

  tasks::register_cut_task(catalog);
  zipformer::register_family(catalog);
  return catalog;
}

}  // namespace

const Catalog& builtin_catalog() {
  static const Catalog catalog = make_catalog();
  return catalog;
}

}  // namespace fairtrain::app
