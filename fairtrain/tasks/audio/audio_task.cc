#include "fairtrain/tasks/audio/audio_task.h"

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/report/progress_bar.h"

namespace fairtrain::tasks {

std::unique_ptr<Dataset> AudioTask::load(const std::string& subset, Purpose purpose,
                                         const Model& model) const {
  return load_audio(subset, purpose,
                    require_capability<AudioModel>(model, "this task").audio_input());
}

std::string AudioTask::how_to_get(std::string_view stream) const {
  if (stream == kLabel) return "set task._name=audio_classification";
  if (stream == kSecondTarget) return "set task._name=audio_multitraining";
  return "to fine-tune, set task.labels, such as task.labels=ltr; and for hubert_pretraining also "
         "task.fine_tuning=true";
}

WorkUnit audio_seconds(int64_t sample_rate) {
  return {
      .stream = std::string(kAudio),
      .elements = "samples",
      .key = "audio_seconds",
      .label = "s of audio",
      .per_element = 1.0 / static_cast<double>(sample_rate),
      .describe_total = [](double seconds) { return report::clock_time(seconds) + " of audio"; }};
}

}  // namespace fairtrain::tasks
