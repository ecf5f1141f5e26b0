#include "fairtrain/tasks/audio/audio_tasks.h"

#include <functional>

#include "fairtrain/data/frame_labels.h"
#include "fairtrain/tasks/audio/cropped_audio.h"
#include "fairtrain/tasks/audio/labelled_audio.h"
#include "fairtrain/tasks/audio/transcribed_audio.h"
#include "fairtrain/text/words.h"

namespace fairtrain::tasks {
namespace {

using config::at_least;

std::optional<std::string> declare_piece_model(const config::Reader& reader) {
  config::Section task = reader.section("task");
  auto file = task.paths().optional<std::string>(
      "tokenizer_bpe_model", "A SentencePiece model, which cuts labels that are words into units.");
  // A model with a decoder has no CTC criterion, and joins symbols by options of its own.
  if (file && !task.is_set("autoregressive")) {
    const std::string joining =
        reader.section("criterion")
            .choice("post_process", "letter", text::post_process_names(), "How symbols join.");
    task.require(
        joining == "sentencepiece", "tokenizer_bpe_model",
        "SentencePiece units cannot be joined into words by criterion.post_process=" + joining,
        "set criterion.post_process=sentencepiece");
  }
  return file;
}

std::optional<int64_t> declare_crop_size(config::Section& task) {
  return task.optional<int64_t>(
      "max_sample_size",
      "Pre-training crops audio to this. Audio with a transcript stays whole; a notice counts it.",
      at_least(1));
}

std::optional<std::string> declare_labels(config::Section& task) {
  return task.optional<std::string>("labels", "The label files' extension, such as ltr or phn.");
}

TranscribedAudioOptions declare_transcribed(config::Section& task) {
  const CorpusOptions corpus = CorpusOptions::declare(task);
  const std::optional<std::string> labels = declare_labels(task);
  task.require(labels.has_value(), "labels", "task.labels is not set",
               "set it to the label files' extension, such as task.labels=ltr");
  return {.corpus = corpus,
          .label_folder = corpus.data,
          .labels = labels.value_or(""),
          .crop_size = declare_crop_size(task)};
}

TaskBuilder declare_fine_tuning(const config::Reader& reader) {
  config::Section task = reader.section("task");
  TranscribedAudioOptions options = declare_transcribed(task);
  options.piece_model = declare_piece_model(reader);
  return std::bind_front(make_transcribed_audio, options);
}

TaskBuilder declare_multitraining(const config::Reader& reader) {
  config::Section task = reader.section("task");
  TranscribedAudioOptions options = declare_transcribed(task);
  options.two_alphabets = true;
  return std::bind_front(make_transcribed_audio, options);
}

TaskBuilder declare_audio_pretraining(const config::Reader& reader) {
  config::Section task = reader.section("task");
  const CroppedAudioOptions cropped{
      .corpus = CorpusOptions::declare(task),
      .crop_size = declare_crop_size(task),
      .pad = task.option("enable_padding", false,
                         "In pre-training, pad a batch rather than crop it to its shortest.")};
  const bool transcribed = declare_labels(task).has_value();
  const bool has_pieces = declare_piece_model(reader).has_value();
  if (transcribed || has_pieces) return declare_fine_tuning(reader);
  return std::bind_front(make_cropped_audio, cropped);
}

TaskBuilder declare_unit_pretraining(const config::Reader& reader) {
  config::Section task = reader.section("task");
  const bool fine_tuning = task.option("fine_tuning", false, "The labels are transcripts.");
  CroppedAudioOptions options{
      .corpus = CorpusOptions::declare(task),
      .crop_size = declare_crop_size(task),
      .pad = task.option("pad_audio", false,
                         "In pre-training, pad a batch rather than crop it to its shortest."),
      .random_crop = task.option("random_crop", true,
                                 "In pre-training, crop at a random place, not at the start."),
      .labels = task.option<std::vector<std::string>>(
          "labels", {"ltr"}, "The extension of each set of labels; fine-tuning takes one."),
      .label_rate = data::declare_label_rate(task)};
  options.label_folder =
      task.paths()
          .optional<std::string>("label_dir", "The folder with the labels; by default task.data.")
          .value_or(options.corpus.data);
  options.corpus.longest_kept = task.optional<int64_t>(
      "max_keep_size", "Skip utterances with more samples than this.", at_least(1));
  const std::optional<std::string> piece_model = declare_piece_model(reader);

  task.require(
      fine_tuning ? options.labels.size() == 1 : !options.labels.empty(), "labels",
      fine_tuning ? "fine-tuning takes exactly one set of labels" : "there are no labels",
      fine_tuning ? "write it like 'task.labels=[ltr]'" : "write it like 'task.labels=[km]'");
  task.require(fine_tuning == (options.label_rate <= 0), "label_rate",
               fine_tuning ? "transcripts have no rate, but task.label_rate is set"
                           : "task.label_rate is not set, and task.fine_tuning is false",
               fine_tuning ? "remove it"
                           : "to pre-train, set it to the labels per second, such as 100 for MFCC "
                             "units; to fine-tune on transcripts, set task.fine_tuning=true");
  task.require(fine_tuning || !piece_model, "tokenizer_bpe_model",
               "pre-training has no transcripts to cut into pieces", "remove it");
  task.require(fine_tuning || !options.corpus.augment.changes_speed(), "augment.speeds",
               "at another speed the audio would no longer match its frames' labels",
               "remove task.augment.speeds");
  if (!fine_tuning) return std::bind_front(make_cropped_audio, options);
  return std::bind_front(
      make_transcribed_audio,
      TranscribedAudioOptions{.corpus = options.corpus,
                              .label_folder = options.label_folder,
                              .labels = options.labels.empty() ? "" : options.labels.front(),
                              .piece_model = piece_model,
                              .crop_size = options.crop_size});
}

}  // namespace

void register_audio_tasks(Catalog& catalog) {
  catalog.tasks.add({"audio_finetuning", "Audio with transcripts.", declare_fine_tuning});
  catalog.tasks.add({"audio_pretraining", "Audio alone; or with labels, audio_finetuning.",
                     declare_audio_pretraining});
  catalog.tasks.add({"hubert_pretraining",
                     "Audio with a unit for each frame; or with fine_tuning, with transcripts.",
                     declare_unit_pretraining});
  catalog.tasks.add(
      {"audio_multitraining", "Audio with transcripts in two alphabets.", declare_multitraining});
  catalog.tasks.add(
      {"audio_classification", "Audio with a class for each utterance.", declare_labelled_audio});
}

}  // namespace fairtrain::tasks
