#include "fairtrain/tasks/clips/clip_options.h"

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/data/frame_labels.h"

namespace fairtrain::tasks {
namespace {

void declare_clip_labels(config::Section& task, ClipOptions& options) {
  const bool fine_tuning = task.option("fine_tuning", false, "The labels are transcripts.");
  options.label_folder =
      task.paths()
          .optional<std::string>("label_dir", "The folder with the labels; by default task.data.")
          .value_or(options.data);
  options.labels = task.option<std::vector<std::string>>(
      "labels", {"ltr"}, "The extension of each set of labels; fine-tuning takes one.");
  options.label_rate = data::declare_label_rate(task);
  options.for_decoder = task.option(
      "is_s2s", false,
      "The transcripts are words for a decoder: in lower case, in pieces, and with an end symbol.");
  options.piece_model = task.paths().optional<std::string>("tokenizer_bpe_model",
                                                           "With is_s2s, the SentencePiece model.");
  const auto tokenizer =
      task.optional<std::string>("tokenizer_bpe_name", "It can only be sentencepiece.");
  const auto single = task.optional<bool>("single_target", "If set, it must equal fine_tuning.");

  task.require(
      fine_tuning ? options.labels.size() == 1 : !options.labels.empty(), "labels",
      fine_tuning ? "fine-tuning takes exactly one set of labels" : "there are no labels",
      fine_tuning ? "write it like 'task.labels=[wrd]'" : "write it like 'task.labels=[km]'");
  task.require(fine_tuning == options.has_transcripts(), "label_rate",
               fine_tuning ? "transcripts have no rate, but task.label_rate is set"
                           : "task.label_rate is not set, and task.fine_tuning is false",
               fine_tuning ? "remove it"
                           : "to pre-train, set it to the labels per second, such as 25; to "
                             "fine-tune on transcripts, set task.fine_tuning=true");
  task.require(single.value_or(fine_tuning) == fine_tuning, "single_target",
               "task.single_target and task.fine_tuning differ", "give both the same value");
  task.require(fine_tuning || !options.for_decoder, "is_s2s",
               "task.is_s2s is on, but pre-training has no transcripts",
               "turn it off, or set task.fine_tuning=true");
  task.require(!options.for_decoder || options.piece_model, "tokenizer_bpe_model",
               "task.is_s2s needs task.tokenizer_bpe_model",
               "name the SentencePiece model, which fairtrain-prepare --video writes");
  task.require(tokenizer.value_or("sentencepiece") == "sentencepiece", "tokenizer_bpe_name",
               "task.tokenizer_bpe_name can only be sentencepiece",
               "set it to sentencepiece, or remove it");
}

}  // namespace

ClipOptions ClipOptions::declare(const config::Reader& reader) {
  using config::at_least;
  config::Section task = reader.section("task");
  ClipOptions options{
      .data = task.paths().required<std::string>("data", "The folder with the manifests.")};
  declare_clip_labels(task, options);
  options.shortest_kept = task.optional<int64_t>(
      "min_sample_size", "Skip clips with fewer frames than this.", at_least(0));
  options.longest_kept = task.optional<int64_t>(
      "max_sample_size", "Skip clips with more frames than this.", at_least(1));
  options.crop_frames = task.optional<int64_t>(
      "max_trim_sample_size", "Crop clips to this many frames; by default max_sample_size.",
      at_least(1));
  if (!options.crop_frames) options.crop_frames = options.longest_kept;
  options.pad =
      task.option("pad_audio", false, "Pad a batch rather than crop it to its shortest clip.");
  options.random_crop =
      task.option("random_crop", true, "Crop at a random place, not at the start.");
  options.augments_images = task.option(
      "image_aug", false,
      "In the subset 'train', cut the picture at a random place, and mirror half of the clips.");
  options.noise = data::NoiseOptions::declare(task);
  options.noise.count = task.option<int64_t>(
      "noise_num", 1, "The noises that are averaged for one clip.", config::in_range(1, 1000));
  // Incidental, so that a run which a bad file has stopped can resume with this option set.
  options.skips_bad_clips = task.incidental().option(
      "skip_bad_clips", false,
      "Skip and count clips that cannot be used, at the start or later, and go on.");
  options.full_audit_limit = task.option<int64_t>(
      "full_audit_limit", 100'000,
      "Of a manifest with more rows, only a sample is audited at the start.", at_least(1));
  task.accept_without_effect({"input_modality", "enable_padding", "skip_verify", "pdb"});
  return options;
}

std::string ClipOptions::stream_of(size_t set) const {
  return has_transcripts() ? std::string(kTarget) : unit_stream(static_cast<int64_t>(set));
}

}  // namespace fairtrain::tasks
