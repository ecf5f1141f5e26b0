// fairtrain-prepare --check

#include <algorithm>
#include <numeric>
#include <set>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/prepare/prepare.h"
#include "fairtrain/prepare/recordings.h"
#include "fairtrain/prepare/summary.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

struct Findings {
  std::vector<std::string> names;
  std::vector<std::vector<Utterance>> subsets;
  std::vector<Omission> unusable;
  std::vector<Omission> harmless;  ///< Training copes with these.
  std::vector<Problem> problems;   ///< With whole files.

  void add_subset(const std::string& name, Corpus corpus) {
    names.push_back(name);
    subsets.push_back(std::move(corpus.utterances));
    unusable.insert(unusable.end(), corpus.omissions.begin(), corpus.omissions.end());
  }

  /// Runs `check`, and keeps what it throws.
  void attempt(const std::function<void()>& check) {
    try {
      check();
    } catch (const UserError& error) {
      problems.insert(problems.end(), error.problems().begin(), error.problems().end());
    }
  }
};

/// Each row's decoded audio; null where it is unusable.
using Rows = std::vector<const Utterance*>;

/// `prefix` begins the names of the file and of its dictionary.
void check_labels(const fs::path& file, std::string_view prefix, const data::Manifest& manifest,
                  const Rows& rows, Findings& findings) {
  const std::string kind = file.extension().string().substr(1);
  // Words are scored, or cut into pieces, rather than looked up.
  if (kind == "wrd") return static_cast<void>(data::open_labels(file, manifest));
  const auto dictionary =
      text::Dictionary::read(file.parent_path() / fmt::format("{}dict.{}.txt", prefix, kind));
  std::vector<int64_t> all(manifest.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<int64_t> needs = data::Transcripts(file, manifest, dictionary).audit(all);
  // Numbered units are a label for each frame, not a transcript.
  const auto symbols = std::span(dictionary.symbols()).subspan(text::Dictionary::kSpecials);
  const auto is_number = [](const auto& unit) { return text::parse_count(unit).has_value(); };
  if (std::ranges::all_of(symbols, is_number)) return;
  for (int64_t row = 0; row < manifest.size(); ++row) {
    if (rows[row] == nullptr) continue;
    const int64_t needed = needs[row];
    if (const int64_t frames = usual_frames(rows[row]->header); needed > frames) {
      findings.harmless.push_back({"a transcript too long for its audio, which training skips",
                                   fmt::format("{}:{}", file.string(), row + 1),
                                   fmt::format("it needs {} frames and has {}", needed, frames)});
    }
  }
}

void check_subset(const fs::path& tsv, const std::set<fs::path>& files, Findings& findings) {
  const data::Manifest manifest = data::Manifest::read(tsv);
  Corpus corpus;
  for (int64_t row = 0; row < manifest.size(); ++row) {
    corpus.utterances.push_back({.where = manifest.where(row), .audio = manifest.audio_path(row)});
  }
  decode_recordings(corpus, tsv.stem());

  Rows rows(manifest.size());
  int64_t row = 0;
  for (const Utterance& utterance : corpus.utterances) {
    while (manifest.where(row) != utterance.where) ++row;
    rows[row] = &utterance;
    const int64_t stated = manifest.samples(row), found = utterance.header.samples;
    if (stated != found && stated != audio::resampled_length(utterance.header, 16000)) {
      findings.harmless.push_back({"a wrong sample count, which training corrects", utterance.where,
                                   fmt::format("it says {}, and the file has {}", stated, found)});
    }
  }
  for (const fs::path& file : files) {
    const std::string prefix = file.stem() == tsv.stem() ? "" : "add_";
    if (file.stem() != prefix + tsv.stem().string()) continue;
    const std::string extension = file.extension().string();
    const bool labels = extension == ".ltr" || extension == ".wrd" || extension == ".phn" ||
                        extension == ".spm" ||
                        files.contains(tsv.parent_path() / fmt::format("dict{}.txt", extension));
    if (labels) findings.attempt([&] { check_labels(file, prefix, manifest, rows, findings); });
  }
  findings.add_subset(tsv.stem(), std::move(corpus));
}

void check_bare_audio(const fs::path& folder, Findings& findings) {
  Corpus corpus;
  for (const fs::path& file : files_under(folder)) {
    if (audio::has_audio_extension(file)) corpus.utterances.push_back({.audio = file});
  }
  if (corpus.utterances.empty()) {
    throw UserError({.what = "the folder has no manifests and no audio files",
                     .where = folder.string(),
                     .fix = "name the folder that holds the .tsv manifests"});
  }
  log::info("{} has no manifests, so its audio files are checked", folder.string());
  decode_recordings(corpus, "decoding");
  findings.add_subset("audio", std::move(corpus));
}

}  // namespace

void check_folder(const fs::path& folder) {
  std::error_code error;
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    files.insert(entry.path());
  }
  if (error) {
    throw UserError({.what = fmt::format("cannot list the folder to check: {}", error.message()),
                     .where = folder.string(),
                     .fix = "name the folder that holds the .tsv manifests"});
  }

  Findings findings;
  for (const fs::path& file : files) {
    if (file.extension() == ".tsv") findings.attempt([&] { check_subset(file, files, findings); });
  }
  if (findings.names.empty() && findings.problems.empty()) check_bare_audio(folder, findings);

  if (!findings.names.empty()) fmt::print("{}", summarize(findings.names, findings.subsets));
  fmt::print("{}{}", list_omissions(findings.harmless), list_omissions(findings.unusable));
  std::fflush(stdout);
  if (!findings.unusable.empty()) {
    findings.problems.push_back(
        {.what = fmt::format("{} audio files cannot be used; they are listed above",
                             findings.unusable.size()),
         .where = folder.string(),
         .fix = "repair them, or remove their lines from the manifest and from its label files"});
  }
  if (!findings.problems.empty()) throw UserError::all(std::move(findings.problems));
  fmt::print("{} is fit for training\n", folder.string());
}

}  // namespace fairtrain::prepare
