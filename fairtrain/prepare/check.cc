// fairtrain-prepare --check. A manifest is decoded a stretch of rows at a time, and what is wrong
// with a stretch is printed at once, so that a row costs only a few numbers.

#include <algorithm>
#include <numeric>
#include <set>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/data/clips/clip_audit.h"
#include "fairtrain/data/frame_labels.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/prepare/clips.h"
#include "fairtrain/prepare/piece_training.h"
#include "fairtrain/prepare/prepare.h"
#include "fairtrain/prepare/recordings.h"
#include "fairtrain/prepare/summary.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRowsAtOnce = 50'000;

/// The largest batch of fairseq's fine-tuning recipes. Audio with a transcript is never cropped.
constexpr double kLongestTranscribedSeconds = 200;

void print_and_clear(std::vector<Omission>& omissions) {
  fmt::print("{}", list_omissions(omissions));
  omissions.clear();
}

/// A manifest whose audio has been decoded.
struct DecodedSubset {
  data::Manifest manifest;
  std::vector<int64_t> usable_rows;
  std::vector<audio::Header> headers;  ///< One for each usable row.

  int64_t frames(size_t i) const {
    return manifest.lists_clips() ? manifest.all_frames()[usable_rows[i]]
                                  : usual_frames(headers[i]);
  }
  double seconds(size_t i) const {
    return static_cast<double>(headers[i].samples) / headers[i].sample_rate;
  }
};

/// Numbered units are a label for each frame, not a transcript.
bool has_numbered_units(const text::Dictionary& dictionary) {
  return std::ranges::all_of(std::span(dictionary.symbols()).subspan(text::Dictionary::kSpecials),
                             [](const auto& unit) { return text::parse_count(unit).has_value(); });
}

/// Whether no line has more than one label, as in a file of classes.
bool has_single_labels(const fs::path& file) {
  bool single = true;
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    single = single && text::split_fields(line).size() <= 1;
  });
  return single;
}

void check_frame_labels(const fs::path& file, text::Dictionary dictionary,
                        const DecodedSubset& subset) {
  std::vector<double> seconds(subset.headers.size());
  for (size_t i = 0; i < seconds.size(); ++i) seconds[i] = subset.seconds(i);
  data::FrameLabels(file, subset.manifest, std::move(dictionary), /*rate=*/0)
      .audit(subset.usable_rows, seconds);
}

void check_transcripts(const fs::path& file, text::Dictionary dictionary,
                       const DecodedSubset& subset) {
  const std::vector<int64_t> needs =
      data::Transcripts(file, subset.manifest, std::move(dictionary)).audit(subset.usable_rows);
  std::vector<Omission> skipped;
  size_t trainable = 0;
  for (size_t i = 0; i < needs.size(); ++i) {
    const auto skip = [&](std::string reason, std::string detail) {
      const std::string where = fmt::format("{}:{}", file.string(), subset.usable_rows[i] + 1);
      skipped.push_back({std::move(reason), where, std::move(detail)});
    };
    if (const int64_t frames = subset.frames(i); needs[i] > frames) {
      skip("a transcript too long for its audio, which training skips",
           fmt::format("it needs {} frames and has {}", needs[i], frames));
    } else if (subset.seconds(i) > kLongestTranscribedSeconds) {
      skip("audio too long for a usual batch (dataset.max_tokens), which training skips",
           fmt::format("it lasts {:.0f} s", subset.seconds(i)));
    } else {
      ++trainable;
    }
    if (std::ssize(skipped) == kRowsAtOnce) print_and_clear(skipped);
  }
  print_and_clear(skipped);
  // A test set is only scored, and that takes any length.
  if (trainable > 0 || needs.empty() || file.stem().native().starts_with("test")) return;
  throw UserError({.what = "training would skip every utterance, for the reasons listed above",
                   .where = file.string(),
                   .fix = "check that the transcripts belong to this audio, and cut long "
                          "recordings into utterances"});
}

class FolderCheck {
 public:
  FolderCheck(fs::path folder, int64_t frame_rate)
      : folder_(std::move(folder)), frame_rate_(frame_rate) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_, error)) {
      names_.insert(entry.path().filename());
    }
    if (!error) return;
    throw UserError({.what = fmt::format("cannot list the folder to check: {}", error.message()),
                     .where = folder_.string(),
                     .fix = "name the folder that holds the .tsv manifests"});
  }

  void run() {
    for (const fs::path& name : names_) {
      if (name.extension() == ".tsv") attempt([&] { check_subset(name.stem()); });
    }
    const bool has_manifests = !summary_.empty() || !problems_.empty();
    if (!has_manifests) check_bare_audio();
    check_labels_are_complete();
    if (!summary_.empty()) fmt::print("{}", summary_.text());
    std::fflush(stdout);
    if (unusable_ > 0) {
      problems_.push_back(
          {.what = fmt::format("{} {} cannot be used; they are listed above", unusable_,
                               unusable_noun_),
           .where = folder_.string(),
           .fix = "repair them, or remove their lines from the manifest and from its label files"});
    }
    if (!problems_.empty()) throw UserError::all(std::move(problems_));
    const char* use = !has_manifests ? "fairtrain-prepare, which makes the manifests that it lacks"
                      : has_labels_ ? "training"
                                    : "training without labels, such as wav2vec 2.0's pre-training";
    fmt::print("{} is fit for {}\n", printable(folder_.native()), use);
  }

 private:
  /// Runs `check`, and keeps the problems that it throws.
  void attempt(const std::function<void()>& check) {
    try {
      check();
    } catch (const UserError& error) {
      problems_.insert(problems_.end(), error.problems().begin(), error.problems().end());
    }
  }

  bool is_label_file(const fs::path& name) const {
    const std::string extension = name.extension();
    return extension == ".ltr" || extension == ".wrd" || extension == ".phn" ||
           extension == ".spm" || extension == ".km" ||
           names_.contains("dict" + extension + ".txt");
  }

  /// Decodes and reports `corpus`, which then holds only what is usable.
  void decode(const std::string& subset, Corpus& corpus, Progress& progress) {
    decode_recordings(corpus, progress);
    unusable_ += corpus.omissions.size();
    print_and_clear(corpus.omissions);
    summary_.add(subset, corpus.utterances);
  }

  void decode_rows(int64_t first, int64_t end, DecodedSubset& subset, Progress& progress) {
    const data::Manifest& manifest = subset.manifest;
    Corpus corpus;
    for (int64_t row = first; row < end; ++row) {
      corpus.utterances.push_back(
          {.where = manifest.where(row), .audio = manifest.audio_path(row)});
    }
    decode(manifest.file().stem(), corpus, progress);

    std::vector<Omission> miscounted;
    int64_t row = first;
    for (const Utterance& utterance : corpus.utterances) {
      while (manifest.where(row) != utterance.where) ++row;
      subset.usable_rows.push_back(row);
      subset.headers.push_back(utterance.header);
      const int64_t stated = manifest.samples(row), found = utterance.header.samples;
      if (stated != found && stated != audio::resampled_length(utterance.header, 16000)) {
        miscounted.push_back({"a wrong sample count, which training corrects", utterance.where,
                              fmt::format("it says {}, and the file has {}", stated, found)});
      }
    }
    print_and_clear(miscounted);
  }

  void decode_clip_rows(int64_t first, int64_t end, DecodedSubset& subset, Progress& progress) {
    using Verdict = data::ClipSurvey::Verdict;
    const data::Manifest& manifest = subset.manifest;
    const data::ClipFormat format{.modalities = {.audio = !manifest.audio_path(0).empty()},
                                  .frame_rate = static_cast<double>(frame_rate_)};
    std::vector<int64_t> rows(end - first);
    std::iota(rows.begin(), rows.end(), first);
    const auto survey =
        data::ClipSurvey::of(manifest, rows, format, /*decode=*/true, [&] { progress.advance(); });
    if (!survey.framing_doubt.empty())
      problems_.push_back({survey.framing_doubt, manifest.file().string(), data::kCropMouths});
    std::vector<Omission> faults;
    std::vector<Utterance> usable;
    for (const auto& [row, verdict, what, file, frames, headers] : survey.findings) {
      const bool unusable = verdict == Verdict::kUnusable || verdict == Verdict::kOtherLength;
      if (verdict != Verdict::kGood) {
        faults.push_back(
            {unusable ? "an unusable clip" : "a wrong number of frames, which training corrects",
             fmt::format("{} ({})", file, manifest.where(row)), what});
      }
      unusable_ += unusable ? 1 : 0;
      if (unusable) continue;
      subset.usable_rows.push_back(row);
      subset.headers.push_back(silence_of(static_cast<double>(frames) / format.frame_rate));
      usable.push_back({.header = headers.sound.value_or(subset.headers.back())});
    }
    unusable_noun_ = "clips";
    print_and_clear(faults);
    summary_.add(manifest.file().stem(), usable);
  }

  void check_subset(const std::string& name) {
    DecodedSubset subset{.manifest = data::Manifest::read(folder_ / (name + ".tsv"))};
    const int64_t rows = subset.manifest.size();
    {
      Progress progress(name, rows);
      for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
        const int64_t end = std::min(first + kRowsAtOnce, rows);
        subset.manifest.lists_clips() ? decode_clip_rows(first, end, subset, progress)
                                      : decode_rows(first, end, subset, progress);
      }
    }
    for (const fs::path& file : names_) {
      // The second alphabet of audio_multitraining has files of its own.
      const std::string prefix = file.stem() == name ? "" : "add_";
      if (file.stem() != prefix + name) continue;
      if (is_label_file(file)) attempt([&] { check_labels(file, prefix, subset); });
      if (file.extension() == ".spk") {
        attempt([&] { data::open_labels(folder_ / file, subset.manifest); });
      }
    }
  }

  /// `prefix` begins the names of the file and of its dictionary.
  void check_labels(const fs::path& name, const std::string& prefix, const DecodedSubset& subset) {
    has_labels_ = true;
    const fs::path file = folder_ / name;
    const std::string dictionary_name = prefix + "dict" + name.extension().native() + ".txt";
    if (name.extension() == ".wrd") return check_words(file, subset);
    auto dictionary = text::Dictionary::read(folder_ / dictionary_name);
    // Classes may be numbered too. They pass as transcripts of one symbol.
    if (has_numbered_units(dictionary) && (name.extension() == ".km" || !has_single_labels(file))) {
      check_frame_labels(file, std::move(dictionary), subset);
    } else {
      check_transcripts(file, std::move(dictionary), subset);
    }
  }

  /// Words are usually only scored. But a decoder of clips cuts them into pieces, in lower case,
  /// and looks those up.
  void check_words(const fs::path& file, const DecodedSubset& subset) const {
    if (subset.manifest.lists_clips() && names_.contains(kPieceModelName) &&
        names_.contains("dict.wrd.txt")) {
      data::Transcripts(file, subset.manifest, text::Dictionary::read(folder_ / "dict.wrd.txt"),
                        text::PieceModel::read(folder_ / kPieceModelName), text::LetterCase::kLower)
          .audit({});
    } else {
      data::open_labels(file, subset.manifest);
    }
  }

  /// Training on train.ltr reads train.tsv, and by default valid.ltr.
  void check_labels_are_complete() {
    for (const fs::path& name : names_) {
      if (!is_label_file(name) || name.extension() == ".wrd") continue;
      const std::string subset = name.stem(), extension = name.extension();
      if (subset != "train" && subset != "valid") continue;
      if (!names_.contains(subset + ".tsv")) {
        problems_.push_back(
            {.what = fmt::format("there is {}, but no {}.tsv", name.string(), subset),
             .where = folder_.string(),
             .fix = "add the manifest that these labels belong to"});
      }
      if (subset == "train" && names_.contains("valid.tsv") &&
          !names_.contains("valid" + extension)) {
        log::notice("there is {}, but no valid{}, so training on these labels cannot validate",
                    name.string(), extension);
      }
    }
  }

  void check_bare_audio() {
    Corpus corpus;
    for (const fs::path& file : files_under(folder_)) {
      if (audio::has_audio_extension(file)) corpus.utterances.push_back({.audio = file});
    }
    if (corpus.utterances.empty()) {
      throw UserError({.what = "the folder has no manifests and no audio files",
                       .where = folder_.string(),
                       .fix = "name the folder that holds the .tsv manifests"});
    }
    log::info("{} has no manifests, so its audio files are checked", folder_.string());
    Progress progress("decoding", std::ssize(corpus.utterances));
    decode("audio", corpus, progress);
  }

  fs::path folder_;
  int64_t frame_rate_;
  std::string_view unusable_noun_ = "audio files";
  std::set<fs::path> names_;  ///< The names of the folder's files.
  Summary summary_;
  bool has_labels_ = false;
  size_t unusable_ = 0;
  std::vector<Problem> problems_;  ///< Faults of whole files. Those of rows are printed at once.
};

}  // namespace

void check_folder(const fs::path& folder, int64_t frame_rate) {
  FolderCheck(folder, frame_rate).run();
}

}  // namespace fairtrain::prepare
