#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/dictionaries.h"
#include "fairtrain/core/evaluation.h"
#include "fairtrain/core/model.h"
#include "fairtrain/data/batching.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain {

/// What a dataset's sizes count, and how the log prints an amount of it.
struct WorkUnit {
  std::string stream;    ///< The stream whose lengths are the sizes.
  std::string elements;  ///< What a length counts, such as "samples".
  std::string key;       ///< The log has KEY_per_second. Such as "audio_seconds".
  std::string label;     ///< Follows a number of units, such as "s of audio".
  double per_element = 1;
  /// Formats a whole subset's size, such as "1:02:03 of audio".
  std::function<std::string(double units)> describe_total;
  std::string rows = "utterances";  ///< What the log calls the dataset's rows.

  /// The singular of `rows`.
  std::string row() const { return rows.substr(0, rows.size() - 1); }

  static WorkUnit tokens(std::string stream);
};

/// Everything that determines the microbatches of one epoch.
struct EpochRequest {
  std::span<const int64_t> ids;  ///< The Dataset::ids() that are short enough.
  data::BatchLimits limits;
  int64_t seed;
  int64_t epoch;
  bool shuffled;  ///< If not, the longest utterances come first.

  /// The key that Dataset::collate gets for this epoch's training batches.
  RandomKey reading_key() const { return RandomKey(seed).child("reading").child(epoch); }
};

/// One subset's utterances: recordings, sentences or whatever else a model learns from. An id is a
/// row of its manifest.
class Dataset {
 public:
  virtual ~Dataset() = default;

  /// The utterances to use; those that had to be skipped are left out.
  virtual const std::vector<int64_t>& ids() const = 0;

  virtual WorkUnit unit() const = 0;

  /// Every row's expected length, which dataset.max_tokens bounds. A collated batch has the true
  /// lengths.
  virtual std::span<const int64_t> sizes() const = 0;

  /// The expected shape of a batch, with every stream that the model's memory depends on. By
  /// default that is unit()'s stream alone.
  virtual BatchShape shape(std::span<const int64_t> ids) const;

  /// An epoch's microbatches, in the order of training. They must depend on `request` alone. By
  /// default every epoch has the same ones, sorted by size and then shuffled.
  virtual std::vector<data::Microbatch> plan_epoch(const EpochRequest& request) const;

  /// Whether plan_epoch() gives fairseq's own batches in its own order, so that a fairseq run can
  /// be resumed in the middle of an epoch.
  virtual bool plans_as_fairseq() const { return false; }

  /// Microbatches for what a resumed run has left of an epoch, if the limits on a batch have
  /// changed. `rest.ids` may have repeats. They are not shuffled.
  virtual std::vector<data::Microbatch> batch_anew(const EpochRequest& rest, RandomKey key) const {
    return data::plan_microbatches(rest.ids, sizes(), rest.limits, key);
  }

  /// Reads utterances for a copy to `device`, on any thread. Drops any that prove unusable, so the
  /// batch may be empty. Random choices, such as crops, depend only on `key` and the ids.
  virtual Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const = 0;

  /// The utterance's file and manifest line, for messages.
  virtual std::string describe(int64_t id) const = 0;

  /// What fingerprint() covers, for the message that ranks have different data.
  virtual std::string describe_files(const std::string& subset) const {
    return "the manifest " + subset + ".tsv with its labels and audio lengths";
  }

  /// A hash of an utterance's labels. If the validation labels change, the best score is reset.
  virtual uint64_t label_digest(int64_t /*id*/) const { return 0; }

  /// A hash of the dataset's content, independent of where it is stored.
  virtual uint64_t fingerprint() const = 0;
};

/// Owns the dictionaries, and knows how a subset is stored.
class Task {
 public:
  enum class Purpose { kTraining, kValidation };

  virtual ~Task() = default;

  virtual const Dictionaries& dictionaries() const = 0;

  /// Reads and checks a subset. Throws UserError.
  virtual std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                        const Model& model) const = 0;

  /// The dictionary of `stream`. Throws UserError if the task has no such labels.
  const text::Dictionary& dictionary(std::string_view stream) const;

  /// What validation generates and measures beside the criterion's own, such as BLEU.
  virtual std::vector<Evaluation> evaluations(const Model& /*model*/) const { return {}; }

 private:
  /// The remedy that dictionary() suggests for a stream that the task lacks.
  virtual std::string how_to_get(std::string_view /*stream*/) const {
    return "choose another task._name";
  }
};

}  // namespace fairtrain
