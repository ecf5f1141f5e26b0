// Whole folders as corpora are published, with their splits.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/random.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/archive.h"
#include "fairtrain/prepare/sources/locate.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

bool is_aishell_list(const fs::path& file) {
  return file.filename().native().starts_with("aishell_transcript");
}

bool is_mls_list(const fs::path& file) { return file.filename() == "transcripts.txt"; }

bool is_table(const fs::path& file) { return has_ending(file, {".csv", ".tsv", ".jsonl"}); }

/// A TIMIT transcript begins with its recording's first and last sample, though the last is not
/// always exact. Removes them, and returns whether they were there.
bool remove_sample_range(Utterance& utterance) {
  const auto [first, after_first] = split_first_field(utterance.text);
  const auto [last, words] = split_first_field(after_first);
  const std::optional<int64_t> end = text::parse_count(last);
  if (!text::parse_count(first) || !end) return false;
  try {
    const int64_t samples = audio::probe(utterance.audio).samples;
    if (std::abs(*end - samples) > samples / 10) return false;
  } catch (const UserError&) {
    return false;  // Decoding reports it.
  }
  utterance.text = std::string(words);
  return true;
}

/// Tries the layouts in turn, and accounts for every file.
class FolderReader {
 public:
  explicit FolderReader(SourceOptions options)
      : options_(std::move(options)), files_(files_under(options_.source)) {
    // The data folder may lie inside the source, with what an earlier run wrote.
    const fs::path out = options_.unpacked_folder.parent_path();
    std::error_code absent;
    if (!fs::exists(out, absent)) return;
    const bool is_apart = !fs::equivalent(out, options_.source, absent);
    std::erase_if(files_, [&](const fs::path& file) {
      return is_written_recording(file, options_.unpacked_folder) ||
             (is_apart && file.extension() == ".tsv" &&
              fs::equivalent(file.parent_path(), out, absent));
    });
  }

  Corpus read() {
    const Paths recordings = files_that(audio::has_audio_extension);
    if (!options_.transcribed && !recordings.empty()) {
      corpus_.layout = "recordings without transcripts";
      for (const fs::path& file : recordings) corpus_.utterances.push_back({.audio = file});
    } else {
      read_librispeech();
      if (corpus_.utterances.empty()) read_text_beside_audio();
      if (corpus_.utterances.empty()) {
        const Paths listings = choose_listings(recordings.size());
        if (recordings.empty() && is_table(listings.front())) unpack_archives();
        read_listings(listings);
      }
      note_untranscribed(recordings);
    }
    announce_unread();
    return std::move(corpus_);
  }

 private:
  Paths files_that(const std::function<bool(const fs::path&)>& fit) const {
    Paths chosen;
    std::ranges::copy_if(files_, std::back_inserter(chosen), fit);
    return chosen;
  }

  Split split_of(const fs::path& file) const {
    return split_named_in(file.lexically_relative(options_.source));
  }

  void read_librispeech() {
    for (const fs::path& file : files_) {
      if (!file.native().ends_with(".trans.txt")) continue;
      const std::string name = file.filename().string();
      const SourceOptions of_chapter{.source = file,
                                     .audio_folder = file.parent_path(),
                                     .index = std::make_shared<AudioIndex>(file.parent_path())};
      Corpus chapter = read_name_list(of_chapter);
      locate_recordings(chapter, of_chapter);
      for (Utterance& utterance : chapter.utterances) {
        utterance.speaker = name.substr(0, name.find_first_of("-."));
        utterance.split = split_of(file);
      }
      corpus_.append(std::move(chapter));
      corpus_.layout = "LibriSpeech's layout";
      read_.insert(file);
    }
  }

  void read_text_beside_audio() {
    corpus_.layout = "audio with a text file beside each";
    for (const fs::path& file : files_that(audio::has_audio_extension)) {
      const std::string stem = fs::path(file).replace_extension().string();
      const std::array names{stem + ".txt", stem + ".TXT", stem + ".lab", stem + ".normalized.txt",
                             file.string() + ".txt"};
      const auto* name = std::ranges::find_if(names, [](const auto& one) { return is_file(one); });
      if (name == names.end()) continue;
      Utterance& utterance = corpus_.utterances.emplace_back(Utterance{*name, file});
      for_each_entry(*name, [&](std::string_view line, const std::string& /*where*/) {
        utterance.text.append(utterance.text.empty() ? "" : " ").append(line);
      });
      read_.insert(*name);
      if (!remove_sample_range(utterance)) continue;
      corpus_.layout = "TIMIT's layout";
      utterance.speaker = fs::absolute(file).parent_path().filename();
      utterance.split = split_of(file.parent_path());
    }
  }

  /// The one table, or those that are named after splits.
  Paths choose_tables() const {
    Paths tables = files_that(
        [](const fs::path& file) { return is_table(file) || has_ending(file, {".json"}); });
    const auto is_metadata = [](const fs::path& table) { return table.stem() == "metadata"; };
    if (std::ranges::any_of(tables, is_metadata)) std::erase_if(tables, std::not_fn(is_metadata));
    const auto split = [this](const fs::path& table) { return split_of(table); };
    if (std::ranges::count(tables, Split::kTrain, split) > 0) {
      std::erase_if(tables, [&](const fs::path& table) { return split(table) == Split::kNone; });
    } else if (tables.size() > 1) {
      std::vector<std::string> shown(tables.begin(), tables.end());
      shown.resize(std::min<size_t>(shown.size(), 12));
      throw UserError({.what = "the folder holds several tables",
                       .where = options_.source.string(),
                       .fix = fmt::format("name one as the source: {}", fmt::join(shown, ", "))});
    }
    return tables;
  }

  Paths lhotse_manifests(std::string_view kind) const {
    return files_that([&](const fs::path& file) {
      return has_ending(file, {".jsonl", ".jsonl.gz"}) &&
             file.filename().native().find(kind) != std::string::npos;
    });
  }

  /// The files, all of one kind, that name the recordings and hold the transcripts.
  Paths choose_listings(size_t recordings) const {
    // Beside shards, a .json file only describes the dataset.
    const bool has_shards_alone =
        recordings == 0 && options_.audio_folder.empty() && std::ranges::none_of(files_, is_table);
    const auto ending_in = [this](std::string_view ending) {
      return files_that([=](const fs::path& file) { return has_ending(file, {ending}); });
    };
    const std::vector<std::function<Paths()>> kinds = {
        [&] { return lhotse_manifests("cuts"); },
        [&] { return lhotse_manifests("supervisions"); },
        [&] {
          return files_that([](const fs::path& file) { return file.filename() == "wav.scp"; });
        },
        [&] { return files_that(is_openslr_table); },
        [&] { return has_shards_alone ? ending_in(".parquet") : Paths(); },
        [&] { return has_shards_alone ? files_that(has_tar_ending) : Paths(); },
        [&] { return files_that(is_aishell_list); },
        [&] { return choose_tables(); },
        [&] { return files_that(is_mls_list); },
        [&] { return ending_in(".stm"); },
        [&] { return ending_in(".srt"); },
        [&] { return ending_in(".vtt"); },
        [&] { return ending_in(".parquet"); }};
    for (const auto& kind : kinds) {
      if (Paths listings = kind(); !listings.empty()) return listings;
    }
    announce_unread();
    throw UserError(
        {.what = fmt::format("found {} audio files and no transcripts", recordings),
         .where = options_.source.string(),
         .fix = "put NAME.txt beside each NAME.wav, or name a CSV or TSV file of paths and text as "
                "the source; for pre-training, add --no-transcripts. --help lists the layouts"});
  }

  /// On the Hugging Face Hub, FLEURS, Common Voice and VoxPopuli have tar files beside their
  /// tables.
  void unpack_archives() {
    const Paths archives = files_that(has_tar_ending);
    if (archives.empty() || !options_.audio_folder.empty()) return;
    const fs::path source = fs::weakly_canonical(fs::absolute(options_.source));
    options_.audio_folder =
        options_.unpacked_folder / fmt::format("{}-{:016x}", source.filename().native(),
                                               RandomKey(0).child(source.native()).bits());
    make_folders(options_.audio_folder);
    for (const fs::path& archive : archives) {
      log::info("unpacking {}", archive.string());
      unpack_all_recordings(archive, options_.audio_folder);
      read_.insert(archive);
    }
    options_.index = std::make_shared<AudioIndex>(options_.audio_folder);
  }

  void read_listings(const Paths& listings) {
    if (options_.audio_folder.empty()) {
      for (const fs::path& listing : listings) options_.index->reserve(listing.parent_path());
    }
    for (const fs::path& listing : listings) {
      SourceOptions options = options_;
      options.source = listing.filename() == "wav.scp" ? listing.parent_path() : listing;
      Corpus part = read_listing(options);
      for (Utterance& utterance : part.utterances) {
        const fs::path folder = utterance.audio.parent_path();
        utterance.split = split_of(is_aishell_list(listing) ? folder : listing);
        if (is_aishell_list(listing)) utterance.speaker = folder.filename();
        if (is_mls_list(listing) && folder.parent_path().parent_path().filename() == "audio") {
          utterance.speaker = folder.parent_path().filename();
        }
      }
      corpus_.append(std::move(part));
      read_.insert(listing);
      if (listing.filename() != "wav.scp") continue;
      for (const char* name : {"text", "segments", "utt2spk"}) read_.insert(options.source / name);
    }
  }

  void note_untranscribed(const Paths& recordings) {
    std::set<fs::path> named;
    const auto in_full = [](const fs::path& file) { return fs::absolute(file).lexically_normal(); };
    for (const Utterance& utterance : corpus_.utterances) named.insert(in_full(utterance.audio));
    for (const fs::path& file : recordings) {
      if (named.contains(in_full(file))) continue;
      corpus_.omissions.push_back({.reason = "no transcript", .where = file.string()});
    }
  }

  void announce_unread() const {
    std::map<std::string, Paths> by_extension;
    for (const fs::path& file : files_) {
      if (read_.contains(file) || audio::has_audio_extension(file)) continue;
      by_extension[lower_case(file.extension().native())].push_back(file);
    }
    for (const auto& [extension, files] : by_extension) {
      log::info(
          "not read: {}{}", files.front().string(),
          files.size() > 1 ? fmt::format(", and {} more with that ending", files.size() - 1) : "");
    }
  }

  SourceOptions options_;
  Paths files_;
  std::set<fs::path> read_;  ///< The files with transcripts that were used.
  Corpus corpus_;
};

}  // namespace

Corpus read_folder(const SourceOptions& options) {
  if (is_file(options.source / "wav.scp")) return read_listing(options);
  return FolderReader(options).read();
}

}  // namespace fairtrain::prepare
