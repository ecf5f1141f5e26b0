// The part of v1.h that runs models.

#include <mutex>

#include "fairtrain/api/guarded.h"
#include "fairtrain/api/turn.h"
#include "fairtrain/app/catalog.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/raw_text_model.h"
#include "fairtrain/app/recording_features.h"
#include "fairtrain/audio/memory_file.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/inference/aligner.h"
#include "fairtrain/inference/transcriber.h"

namespace fairtrain::v1 {
namespace {

[[noreturn]] void refuse_help() { throw UserError({.what = "--help and --version load no model"}); }

/// Fills `flags` as `program` would, and returns the catalog that it would use.
template <class Flags>
Catalog parse_flags(const std::string& program, const std::string& model,
                    std::vector<std::string> words, Flags& flags) {
  log::set_console(log::Console::kStderr);
  std::string user_dir;
  CommandLine line(program, "", "");
  flags.declare(line);
  app::declare_user_dir(line, user_dir);
  words.insert(words.begin(), program);
  words.insert(words.end(), {"--", model});
  if (!line.parse(words)) refuse_help();
  return app::with_plugins(app::builtin_catalog(), user_dir);
}

/// Calls `use` with a path at which the audio can be read, while no other call holds `turn`.
template <class Use>
auto with_path(const Audio& recording, Turn& turn, const Use& use) {
  return guarded([&] {
    const std::scoped_lock lock(turn);
    const auto* samples = std::get_if<Samples>(&recording);
    if (samples == nullptr) return use(std::get<std::filesystem::path>(recording));
    const audio::MemoryFile file(samples->values, samples->rate);
    try {
      return use(file.path());
    } catch (const UserError& error) {
      const Problem& problem = error.problems().front();
      if (problem.where != file.path()) throw;
      throw UserError({replace_all(problem.what, "audio file", "audio"),
                       "the samples that were given", problem.fix});
    }
  });
}

ScoredTranscript to_public(const decode::Transcript& transcript) {
  ScoredTranscript result{.text = transcript.text(), .seconds = transcript.seconds};
  for (const decode::TimedWord& word : transcript.words) {
    result.words.push_back({{word.text, word.start_seconds, word.end_seconds},
                            word.score ? word.score : word.confidence});
  }
  return result;
}

}  // namespace

InterruptCheck::InterruptCheck(std::function<bool()> wanted)
    : outer_(exchange_interruption_test(std::move(wanted))) {}

InterruptCheck::~InterruptCheck() { exchange_interruption_test(std::move(outer_)); }

struct Transcriber::State {
  std::unique_ptr<const inference::Transcriber> transcriber;
  mutable Turn turn;
};

Transcriber::Transcriber(const std::string& model, const std::vector<std::string>& flags)
    : state_(guarded([&] {
        inference::TranscriberFlags parsed;
        const Catalog catalog = parse_flags("fairtrain-transcribe", model, flags, parsed);
        return new State{inference::Transcriber::open(parsed, catalog)};
      })) {}

ScoredTranscript Transcriber::transcribe_scored(const Audio& audio) const {
  return with_path(audio, state_->turn, [&](const std::filesystem::path& file) {
    ScoredTranscript result;
    state_->transcriber->run({
        .count = 1,
        .files = [&](int64_t) { return state_->transcriber->files_of(file); },
        .take = [&](int64_t,
                    const decode::Transcript& transcript) { result = to_public(transcript); },
        .fail = [](const UserError& error) { throw error; },
        .show_progress = [](double) {},
    });
    return result;
  });
}

Transcript Transcriber::transcribe(const std::filesystem::path& audio) const {
  const ScoredTranscript scored = transcribe_scored(audio);
  return {scored.text, {scored.words.begin(), scored.words.end()}};
}

struct Aligner::State {
  text::Normalization rules;
  inference::Aligner aligner;
  mutable Turn turn;
};

Aligner::Aligner(const std::string& model, const std::vector<std::string>& flags)
    : state_(guarded([&] {
        inference::AlignerFlags parsed;
        const Catalog catalog = parse_flags("fairtrain-align", model, flags, parsed);
        return new State{parsed.rules.rules(), {parsed, catalog}};
      })) {}

ScoredTranscript Aligner::align(const Audio& audio, const std::string& text) const {
  return with_path(audio, state_->turn, [&](const std::filesystem::path& file) {
    inference::TextToAlign words("the text", state_->rules);
    int64_t number = 0;
    for (const std::string_view line : split_at(text, '\n')) words.add_line(line, ++number);
    words.require_words();
    return to_public(state_->aligner.align(file, words, [](double) {}).transcript());
  });
}

struct FeatureExtractor::State {
  app::RecordingFeatures features;
  mutable Turn turn;
};

FeatureExtractor::FeatureExtractor(const std::string& model, const std::vector<std::string>& flags)
    : state_(guarded([&] {
        app::FeatureFlags parsed;
        const Catalog catalog = parse_flags("fairtrain-features", model, flags, parsed);
        parsed.validate();
        return new State{{parsed, catalog}};
      })) {}

double FeatureExtractor::frames_per_second() const {
  return state_->features.frames().frames_per_second;
}

Features FeatureExtractor::extract(const Audio& audio) const {
  return with_path(audio, state_->turn, [&](const std::filesystem::path& file) {
    Features all{.width = state_->features.frames().width};
    state_->features.for_each_stretch(file, [&](const at::Tensor& rows) {
      const auto* first = rows.const_data_ptr<float>();
      all.values.insert(all.values.end(), first, first + rows.numel());
    });
    return all;
  });
}

struct TextGenerator::State {
  app::GenerateArguments given;
  app::RawTextModel model;
  mutable Turn turn;
};

TextGenerator::TextGenerator(const std::string& model, const std::vector<std::string>& flags)
    : state_(guarded([&] {
        std::vector<std::string> words = {"fairtrain-generate", "--path=" + model, "--input=-"};
        words.insert(words.end(), flags.begin(), flags.end());
        const std::optional<app::GenerateArguments> given = app::GenerateArguments::parse(words);
        if (!given) refuse_help();
        configure_libtorch();
        return new State{*given,
                         {*given, app::with_plugins(app::builtin_catalog(), given->user_dir)}};
      })) {}

std::vector<std::string> TextGenerator::generate(const std::vector<std::string>& texts) const {
  return guarded([&] {
    const std::scoped_lock lock(state_->turn);
    inference::LineEncoder encoder = state_->model.make_encoder();
    std::vector<tasks::TokenRow> rows;
    for (const std::string& text : texts)
      rows.push_back(encoder.encode(text, fmt::format("text {}", rows.size() + 1)));
    std::vector<std::string> answers;
    for (const config::Value& answer : inference::answer_in_batches(
             std::move(rows), state_->model.answerer(), state_->given.translation.limits)) {
      answers.push_back(state_->given.json ? to_json(answer) : to_text(*answer.child("text")));
    }
    encoder.log_warnings();
    return answers;
  });
}

}  // namespace fairtrain::v1
