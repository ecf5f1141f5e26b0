#pragma once

#include <memory>
#include <string>

#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/task.h"

namespace fairtrain::tasks {

/// A task whose batches have the stream kAudio, in the form that the model asks for.
class AudioTask : public Task {
 public:
  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const Model& model) const final;

 private:
  virtual std::unique_ptr<Dataset> load_audio(const std::string& subset, Purpose purpose,
                                              const AudioInput& input) const = 0;
  std::string how_to_get(std::string_view stream) const override;
};

/// Seconds of the stream kAudio.
WorkUnit audio_seconds(int64_t sample_rate);

}  // namespace fairtrain::tasks
