#include "fairtrain/tasks/audio/labelled_audio.h"

#include <set>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/tasks/audio/audio_dataset.h"
#include "fairtrain/tasks/audio/audio_task.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::tasks {
namespace {

struct LabelledAudioOptions {
  CorpusOptions corpus;
  std::string labels;

  std::filesystem::path file_of(const std::string& subset) const {
    return corpus.data / fmt::format("{}.{}", subset, labels);
  }
};

std::string class_named(std::string_view line) { return text::single_spaced(text::compose(line)); }

/// The classes of dict.LABELS.txt, or without that file those of the folder's label files, sorted.
text::Dictionary read_classes(const LabelledAudioOptions& options) {
  const std::filesystem::path listed =
      options.corpus.data / fmt::format("dict.{}.txt", options.labels);
  if (is_file(listed)) return text::Dictionary::read(listed);
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(options.corpus.data)) {
    if (entry.path().extension() != "." + options.labels ||
        !is_file(std::filesystem::path(entry.path()).replace_extension("tsv")))
      continue;
    for_each_line(entry.path(), [&](std::string_view line, int64_t /*number*/) {
      names.insert(class_named(line));
    });
  }
  names.erase("");
  if (names.size() < 2) {
    throw UserError({fmt::format("the files *.{} name {} classes, and two are the fewest",
                                 options.labels, names.size()),
                     options.corpus.data.string(),
                     "set task.labels to the ending of the files that have each utterance's class "
                     "on its line"});
  }
  return text::Dictionary({names.begin(), names.end()});
}

class LabelledAudioDataset : public AudioDataset {
 public:
  LabelledAudioDataset(const std::string& subset, Task::Purpose purpose,
                       const LabelledAudioOptions& options, const AudioInput& input,
                       const text::Dictionary& classes)
      : AudioDataset(subset, purpose, options.corpus, input) {
    for (const std::string& name : names()) {
      data::Manifest manifest = options.corpus.read_manifest(name, purpose);
      std::vector<int32_t>& numbers = classes_.emplace_back();
      for (const std::string& line : data::read_labels(options.file_of(name), manifest)) {
        const int64_t number =
            classes.find(class_named(line)).value_or(0) - text::Dictionary::kSpecials;
        if (number < 0) {
          throw UserError(
              {fmt::format("'{}' is not one of the classes", line),
               fmt::format("{}:{}", options.file_of(name).string(), numbers.size() + 1),
               fmt::format(
                   "give each utterance a class; if there is a dict.{}.txt, one that it lists",
                   options.labels)});
        }
        numbers.push_back(static_cast<int32_t>(number));
      }
      add_corpus(std::move(manifest));
    }
  }

  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<int32_t>> labels;
    for (const int64_t id : ids) {
      std::optional<std::vector<float>> samples = read(id, key);
      if (!samples) continue;
      const auto [index, row] = locate(id);
      batch.ids.push_back(id);
      waveforms.push_back(std::move(*samples));
      labels.push_back({classes_[index][row]});
    }
    if (batch.ids.empty()) return batch;
    batch.streams.emplace(kAudio, pad_waveforms(waveforms, device));
    batch.streams.emplace(kLabel, pad_labels(labels, device));
    return batch;
  }

 private:
  uint64_t label_hash(Place place) const override { return classes_[place.corpus][place.row]; }

  std::vector<std::vector<int32_t>> classes_;  ///< By corpus, then by row.
};

class LabelledAudio : public AudioTask {
 public:
  explicit LabelledAudio(LabelledAudioOptions options) : options_(std::move(options)) {
    options_.corpus.require_folder();
    dictionaries_.emplace(kLabel, read_classes(options_));
    log::info("{} classes", dictionary(kLabel).size() - text::Dictionary::kSpecials);
  }

  const Dictionaries& dictionaries() const final { return dictionaries_; }

 private:
  std::unique_ptr<Dataset> load_audio(const std::string& subset, Purpose purpose,
                                      const AudioInput& input) const override {
    return std::make_unique<LabelledAudioDataset>(subset, purpose, options_, input,
                                                  dictionary(kLabel));
  }

  LabelledAudioOptions options_;
  Dictionaries dictionaries_;
};

}  // namespace

TaskBuilder declare_labelled_audio(const config::Reader& reader) {
  config::Section task = reader.section("task");
  const LabelledAudioOptions options{
      CorpusOptions::declare(task),
      task.option<std::string>("labels", "label",
                               "The ending of the files with a class on each line, such as spk.")};
  return [options] { return std::make_unique<LabelledAudio>(options); };
}

}  // namespace fairtrain::tasks
