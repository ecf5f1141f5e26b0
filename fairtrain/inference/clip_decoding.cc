#include "fairtrain/inference/clip_decoding.h"

#include <deque>
#include <future>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/text_models.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/clips/clip_dataset.h"
#include "fairtrain/text/error_rate.h"
#include "fairtrain/text/tokenizer.h"
#include "fairtrain/text/words.h"

namespace fairtrain::inference {
namespace {

using config::Value;

struct ClipEnsemble {
  std::vector<LoadedModel> models;
  search::Ensemble generators;
  Value stored_config;  ///< The first model's.

  ClipEnsemble(const std::string& paths, Runtime runtime, const Catalog& catalog) {
    for (const std::string& path : split_model_paths(paths)) {
      log::info("loading {}", path);
      const FoundModel found = catalog.find_model(path);
      const LoadedModel& loaded = models.emplace_back(found.load({.runtime = runtime}));
      const checkpoint::Node* stored =
          checkpoint::stored_config(found.files.content, found.files.path);
      generators.push_back(dynamic_cast<const SequenceGenerator*>(loaded.model.get()));
      if (generators.back() == nullptr ||
          dynamic_cast<const ClipModel*>(loaded.model.get()) == nullptr || stored == nullptr) {
        throw UserError(
            {"with a config, this program decodes clips with a model such as av_hubert_seq2seq",
             path,
             "score a CTC model or a model of audio with fairtrain-eval; for text, use "
             "fairseq-generate's flags"});
      }
      if (loaded.dictionaries != models.front().dictionaries)
        throw UserError({"the models of an ensemble must have the same dictionary", path,
                         "leave this one out"});
      if (models.size() == 1) stored_config = checkpoint::to_config(*stored, path);
    }
  }
};

tasks::ClipDataset::Settings settings_for(const ClipDecoding& asked, const ClipEnsemble& ensemble) {
  const LoadedModel& first = ensemble.models.front();
  // The noise of training is never kept, and need not be valid here.
  Value stored = ensemble.stored_config;
  stored.set("task.noise_prob", Value(0.0));
  const config::Reader reader(stored, config::Reader::Unknown::kIgnore);
  tasks::ClipDataset::Settings settings{
      .options = tasks::ClipOptions::declare(reader),
      .format = require_capability<ClipModel>(*first.model, "decoding").clip_format(),
      .subset = asked.subset,
      .subset_option = "dataset.gen_subset",
      .dictionaries = first.dictionaries,
      .only_scored = true};
  reader.finish();
  tasks::ClipOptions& options = settings.options;
  const bool labels_lay_beside = options.label_folder == options.data;
  if (asked.data) options.data = *asked.data;
  if (asked.label_folder) {
    options.label_folder = *asked.label_folder;
  } else if (labels_lay_beside &&
             is_file(options.data / (asked.subset + "." + options.labels.front()))) {
    options.label_folder = options.data;
  }
  if (!std::filesystem::is_directory(options.data)) {
    throw UserError(
        {asked.data ? "override.data is not a folder" : "the model's training data is not here",
         options.data.string(),
         "set override.data and override.label_dir to the folder with the manifests"});
  }
  const int64_t noises = options.noise.count;
  options.noise = asked.noise;
  options.noise.count = noises;
  options.skips_bad_clips = false;
  settings.format.choose_modalities(asked.modalities);
  const std::string pieces = first.model->attachments()[text::Tokenizer::kPieceModel];
  settings.pieces = pieces.empty() ? text::PieceModel::read(options.piece_model.value_or(""))
                                   : text::PieceModel(pieces, asked.models);
  return settings;
}

/// What the result files hold.
struct DecodedClips {
  Value::List names;
  Value::List references;
  Value::List hypotheses;
  text::ErrorCount words;

  void write(const std::filesystem::path& folder, const Value& in_force) const {
    const std::string options = to_yaml(*in_force.find("generation"));
    const std::string data =
        to_json(*in_force.find("dataset.gen_subset")) + to_json(*in_force.find("override"));
    const uint64_t number = RandomKey(0).child(options).child(data).bits() % 1'000'000;
    const Value lists(Value::Map{
        {"utt_id", Value(names)}, {"ref", Value(references)}, {"hypo", Value(hypotheses)}});
    write_file(folder / fmt::format("hypo-{}.json", number), to_json(lists) + '\n');
    write_file(folder / fmt::format("wer.{}", number),
               fmt::format("WER: {}\nerr / num_ref_words = {} / {}\n\n{}",
                           to_text(Value(words.percent())), words.errors, words.total, options));
  }
};

}  // namespace

ClipDecoding ClipDecoding::declare(const config::Reader& reader) {
  using config::at_least;
  config::Section common = reader.section("common"), eval = reader.section("common_eval"),
                  dataset = reader.section("dataset");
  config::Section generation = reader.section("generation"), overrides = reader.section("override");
  const bool fp16 = common.option("fp16", false, "On a GPU, compute in fp16."),
             bf16 = common.option("bf16", false, "On a GPU, compute in bf16.");
  ClipDecoding decoding{
      .models = eval.paths().required<std::string>(
          "path", "The checkpoint. Several, separated by colons, are an ensemble."),
      .results_folder =
          eval.paths().required<std::string>("results_path", "The folder for the results."),
      .quiet = eval.option("quiet", false, "Do not log each clip's reference and hypothesis."),
      .force_cpu = common.option("cpu", false, "Use the CPU even if there is a GPU."),
      .precision = bf16   ? at::kBFloat16
                   : fp16 ? at::kHalf
                          : at::kFloat,
      .seed = common.option<int64_t>("seed", 1,
                                     "Decides the noise, and the order of clips of one length."),
      .subset = dataset.option<std::string>("gen_subset", "test", "The subset to decode."),
      .limits = {dataset.optional<int64_t>(
                     "max_tokens", "The most video frames in a batch, with padding.", at_least(1)),
                 dataset.optional<int64_t>("batch_size", "The most clips in a batch.", at_least(1)),
                 dataset.option<int64_t>("required_batch_size_multiple", 8,
                                         "Batches above this size hold a multiple of it.",
                                         at_least(1))},
      .threads = dataset.option<int64_t>(
          "num_workers", 1, "Batches that are read ahead, each by a thread; at least 2 are.",
          config::in_range(0, 256)),
      .search = decode::BeamOptions::declare(generation),
      .modalities = data::Modalities::declare(overrides, std::nullopt),
      .noise = data::NoiseOptions::declare(overrides),
      .data = overrides.paths().optional<std::string>(
          "data", "The folder with the manifests; by default that of training."),
      .label_folder = overrides.paths().optional<std::string>(
          "label_dir", "The folder with the references; by default that of training."),
  };
  if (!decoding.limits.max_samples && !decoding.limits.max_utterances)
    decoding.limits.max_samples = 4000;
  return decoding;
}

void ClipDecoding::run(const Catalog& catalog, const Value& in_force) const {
  const at::Device device = choose_device(force_cpu);
  const ClipEnsemble ensemble(models, {device, device.is_cpu() ? at::kFloat : precision}, catalog);
  const tasks::ClipDataset clips(settings_for(*this, ensemble));
  const text::Dictionary& dictionary = ensemble.models.front().dictionaries.find(kTarget)->second;
  const auto spell = [&](std::span<const int64_t> tokens) {
    return text::join_symbols(dictionary, tokens, ensemble.models.front().post_process);
  };
  decode::BeamOptions options = search;
  options.beam = std::min(options.beam, dictionary.size() - 1);
  make_folders(results_folder);
  write_file(results_folder / "decode.log", "");

  const EpochRequest request{clips.ids(), limits, seed, /*epoch=*/1, /*shuffled=*/false};
  const std::vector<data::Microbatch> plan = clips.plan_epoch(request);
  std::deque<std::future<Batch>> ahead;
  DecodedClips results;
  report::ProgressBar bar;
  for (size_t done = 0; done < plan.size(); ++done, ahead.pop_front()) {
    while (ahead.size() < std::min<size_t>(std::max<int64_t>(threads, 2), plan.size() - done)) {
      ahead.push_back(std::async(std::launch::async, [&, next = done + ahead.size()] {
        return clips.collate(plan[next], request.reading_key(), device);
      }));
    }
    bar.show(subset, static_cast<double>(done) / static_cast<double>(plan.size()));
    const Batch batch = ahead.front().get();
    const auto found =
        search::beam_search(ensemble.generators, Pass::over(batch.to(device)), options);
    const Padded& targets = batch.stream(kTarget);
    for (int64_t row = 0; row < batch.size(); ++row) {
      const std::string name = clips.manifest().clip_name(batch.ids[row]),
                        hypothesis = spell(found[row].front().tokens);
      const std::string reference =
          spell(std::span(targets.values[row].const_data_ptr<int64_t>(), targets.lengths[row]));
      if (!quiet)
        log::info("{}\nREF:{}\nHYP:{}", printable(name), printable(reference),
                  printable(hypothesis));
      results.words += text::word_errors(hypothesis, reference);
      results.names.emplace_back(name);
      results.references.emplace_back(reference);
      results.hypotheses.emplace_back(hypothesis);
    }
  }
  results.write(results_folder, in_force);
  log::set_status_line("");
  fmt::print("WER: {:.2f}% ({} errors in {} words); the results are in {}\n",
             results.words.percent(), results.words.errors, results.words.total,
             printable(results_folder.native()));
}

}  // namespace fairtrain::inference
