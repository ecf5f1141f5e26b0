#include "fairtrain/tasks/audio_tasks.h"

#include "fairtrain/tasks/transcribed_audio.h"
#include "fairtrain/text/words.h"

namespace fairtrain::tasks {
namespace {

using config::at_least;

std::optional<std::string> declare_piece_model(const config::Reader& reader) {
  config::Section task = reader.section("task");
  auto file = task.optional<std::string>(
      "tokenizer_bpe_model", "A SentencePiece model, which cuts labels that are words into units.");
  if (file) {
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

TranscribedAudioOptions declare_shared(const config::Reader& reader) {
  config::Section task = reader.section("task");
  const CorpusOptions corpus = CorpusOptions::declare(task);
  return {
      .corpus = corpus,
      .label_folder = corpus.data,
      .piece_model = declare_piece_model(reader),
      .crop_size = task.optional<int64_t>(
          "max_sample_size",
          "Where fairseq crops. Audio with a transcript is never cropped; a notice counts it.",
          at_least(1)),
  };
}

TaskBuilder builder_of(TranscribedAudioOptions options) {
  return [options = std::move(options)] { return make_transcribed_audio(options); };
}

TaskBuilder declare_wav2vec2_task(const config::Reader& reader) {
  config::Section task = reader.section("task");
  TranscribedAudioOptions options = declare_shared(reader);
  const auto labels =
      task.optional<std::string>("labels", "The label files' extension, such as ltr or phn.");
  task.require(labels.has_value(), "labels",
               "task.labels is not set, and fairtrain does not pre-train without labels",
               "set it to the label files' extension, such as task.labels=ltr");
  options.labels = labels.value_or("");
  return builder_of(std::move(options));
}

TaskBuilder declare_hubert_task(const config::Reader& reader) {
  config::Section task = reader.section("task");
  TranscribedAudioOptions options = declare_shared(reader);
  task.require(task.option("fine_tuning", false, "The labels are transcripts. Must be true."),
               "fine_tuning", "task.fine_tuning is false, and fairtrain does not pre-train HuBERT",
               "to fine-tune on transcripts, set task.fine_tuning=true");
  const auto labels = task.option<std::vector<std::string>>(
      "labels", {"ltr"}, "The label files' extension, as a list of one.");
  task.require(labels.size() == 1, "labels", "fine-tuning takes exactly one set of labels",
               "write it like 'task.labels=[ltr]'");
  options.labels = labels.empty() ? "" : labels.front();
  options.label_folder =
      task.optional<std::string>("label_dir", "The folder with the labels; by default task.data.")
          .value_or(options.corpus.data);
  options.corpus.longest_kept = task.optional<int64_t>(
      "max_keep_size", "Skip utterances with more samples than this.", at_least(1));
  // fairseq's recipes must set these to get what fine-tuning always does here.
  task.option("single_target", false, "Without effect: fine-tuning has one target.");
  task.option("pad_audio", false, "Without effect: audio with a transcript is never cropped.");
  task.option("random_crop", true, "Without effect: audio with a transcript is never cropped.");
  return builder_of(std::move(options));
}

}  // namespace

void register_audio_tasks(Catalog& catalog) {
  catalog.tasks.add({"audio_finetuning", "Audio with transcripts.", declare_wav2vec2_task});
  catalog.tasks.add({"audio_pretraining", "With labels, audio_finetuning under its older name.",
                     declare_wav2vec2_task});
  catalog.tasks.add(
      {"hubert_pretraining", "With fine_tuning, audio with transcripts.", declare_hubert_task});
}

}  // namespace fairtrain::tasks
