#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/model.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain {

/// One subset's utterances. An id is a row of its manifest.
class Dataset {
 public:
  virtual ~Dataset() = default;

  /// The utterances to use; those that had to be skipped are left out.
  virtual const std::vector<int64_t>& ids() const = 0;

  /// Every row's expected length in samples, at the model's rate. A batch has the true ones.
  virtual std::span<const int64_t> sizes() const = 0;

  /// Reads utterances for a copy to `device`, on any thread. Drops those, even all, that prove bad.
  /// Whatever is random, such as crops, follows from `key` and the ids.
  virtual Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const = 0;

  /// The utterance's file and manifest line, for messages.
  virtual std::string describe(int64_t id) const = 0;

  /// Identifies the content, wherever it is stored.
  virtual uint64_t fingerprint() const = 0;
};

/// By the name of the stream that each encodes.
using Dictionaries = std::map<std::string, text::Dictionary, std::less<>>;

/// Owns the dictionaries, and knows how a subset is stored.
class Task {
 public:
  enum class Purpose { kTraining, kValidation };

  virtual ~Task() = default;

  virtual const Dictionaries& dictionaries() const = 0;

  /// Reads and checks a subset. Throws UserError.
  virtual std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                        const AudioInput& input) const = 0;

  /// Throws UserError if the task has no such labels.
  const text::Dictionary& dictionary(std::string_view stream) const {
    const auto found = dictionaries().find(stream);
    if (found != dictionaries().end()) return found->second;
    throw UserError({.what = fmt::format("the task has no '{}' labels", stream),
                     .fix = stream == kSecondTarget
                                ? "set task._name=audio_multitraining"
                                : "to fine-tune, set task.labels, such as task.labels=ltr; and for "
                                  "hubert_pretraining also task.fine_tuning=true"});
  }
};

}  // namespace fairtrain
