// Whole folders as corpora are published, with their splits.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/video.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/random.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/archive.h"
#include "fairtrain/prepare/sources/listings.h"
#include "fairtrain/prepare/sources/locate.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/prepare/sources/split_names.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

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

/// The text files of LRS2 and LRS3 begin "Text: WORDS" and "Conf: N", and may go on with word
/// times. Their folders are speakers.
void keep_lrs_text(Utterance& utterance) {
  constexpr std::string_view kBefore = "Text:";
  const size_t end = utterance.text.find(" Conf:");
  if (!utterance.text.starts_with(kBefore) || end == std::string::npos) return;
  utterance.text = utterance.text.substr(kBefore.size(), end - kBefore.size());
  utterance.speaker = fs::absolute(utterance.audio).parent_path().filename();
}

/// From TIMIT's lines of a first sample, a last sample and a phone.
std::string read_timit_phones(const fs::path& file) {
  std::string phones;
  for_each_entry(file, [&](std::string_view line, const std::string& /*where*/) {
    phones.append(phones.empty() ? "" : " ").append(text::split_fields(line).back());
  });
  return phones;
}

/// Tries the layouts in turn, and accounts for every file.
class FolderReader {
 public:
  explicit FolderReader(SourceOptions options)
      : options_(std::move(options)), files_(files_under(options_.source)) {
    // Data folders may lie inside the source, with what earlier runs wrote.
    const fs::path out = options_.unpacked_folder.parent_path();
    const auto same = [](const fs::path& one, const fs::path& other) {
      std::error_code absent;
      return fs::equivalent(one, other, absent);
    };
    std::erase_if(files_, [&](const fs::path& file) {
      if (const std::optional<fs::path> data = data_folder_of(file)) {
        return same(*data, out) ||
               (!same(*data, options_.source) &&
                data->native().size() > options_.source.native().size() &&
                (is_file(*data / "train.tsv") || is_file(*data / "dict.ltr.txt")));
      }
      return file.extension() == ".tsv" && same(file.parent_path(), out) &&
             !same(out, options_.source);
    });
  }

  Corpus read() {
    recordings_ =
        files_that(options_.video ? audio::has_video_extension : audio::has_audio_extension);
    if (!options_.transcribed && !recordings_.empty()) {
      corpus_.layout = "recordings without transcripts";
      for (const fs::path& file : recordings_) corpus_.utterances.push_back({.audio = file});
    } else {
      read_librispeech();
      if (corpus_.utterances.empty()) read_text_beside_audio();
      if (corpus_.utterances.empty()) read_listings();
      note_untranscribed();
    }
    split_by_folders(corpus_,
                     options_.audio_folder.empty() ? options_.source : options_.audio_folder);
    announce_unread();
    return std::move(corpus_);
  }

 private:
  Paths files_that(const std::function<bool(const fs::path&)>& fit) const {
    Paths chosen;
    std::ranges::copy_if(files_, std::back_inserter(chosen), fit);
    return chosen;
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
      }
      corpus_.append(std::move(chapter));
      corpus_.layout = "LibriSpeech's layout";
      read_.insert(file);
    }
  }

  void read_text_beside_audio() {
    corpus_.layout = "audio with a text file beside each";
    for (const fs::path& file : recordings_) {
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
      keep_lrs_text(utterance);
      if (!remove_sample_range(utterance)) continue;
      corpus_.layout = "TIMIT's layout";
      utterance.speaker = fs::absolute(file).parent_path().filename();
      if (!options_.wants_phones) continue;
      utterance.where = stem + (name->ends_with(".TXT") ? ".PHN" : ".phn");
      utterance.text = read_timit_phones(utterance.where);
      read_.insert(utterance.where);
    }
  }

  /// Many corpora come with their recordings in tar files beside their transcripts.
  void unpack_archives() {
    Paths archives = files_that(has_tar_ending);
    keep_named_splits(archives, options_.source);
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
    recordings_ = files_under(options_.audio_folder);
  }

  void read_listings() {
    const Paths listings = choose_listings(files_, options_);
    if (listings.empty()) {
      announce_unread();
      throw UserError(
          {.what = fmt::format("found {} audio files and no transcripts", recordings_.size()),
           .where = options_.source.string(),
           .fix = "put NAME.txt beside each NAME.wav, or name a CSV or TSV file of paths and "
                  "text as the source; for pre-training, add --no-transcripts. --help lists "
                  "the layouts"});
    }
    const bool are_shards =
        has_tar_ending(listings.front()) || has_ending(listings.front(), {".parquet"});
    if (recordings_.empty() && !are_shards) unpack_archives();
    if (options_.audio_folder.empty()) {
      for (const fs::path& listing : listings) options_.index->reserve(listing.parent_path());
    }
    for (const fs::path& listing : listings) read_one_listing(listing);
  }

  void read_one_listing(const fs::path& listing) {
    SourceOptions options = options_;
    options.source = listing.filename() == "wav.scp" ? listing.parent_path() : listing;
    Corpus part = read_listing(options);
    const fs::path name = listing.lexically_relative(options_.source);
    const Split split =
        is_subtitle_file(listing) ? split_of_folders(name.parent_path()) : split_named_in(name);
    for (Utterance& utterance : part.utterances) {
      if (split != Split::kNone) utterance.split = split;
      const fs::path folder = utterance.audio.parent_path();
      if (is_aishell_list(listing)) utterance.speaker = folder.filename();
      if (is_mls_list(listing) && folder.parent_path().parent_path().filename() == "audio") {
        utterance.speaker = folder.parent_path().filename();
      }
    }
    if (is_subtitle_file(listing) && !part.utterances.empty()) {
      require_one_language(part.utterances.front().audio, listing);
    }
    corpus_.append(std::move(part));
    read_.insert(listing);
    read_.insert(listing.parent_path() /
                 replace_all(listing.filename().native(), "supervisions", "recordings"));
    if (listing.filename() != "wav.scp") return;
    for (const char* other : {"text", "segments", "utt2spk"}) read_.insert(options.source / other);
  }

  void require_one_language(const fs::path& recording, const fs::path& subtitles) {
    const auto [earlier, is_new] = subtitles_.emplace(recording, subtitles);
    if (is_new) return;
    throw UserError(
        {.what = "a recording has several subtitle files, and some may be translations",
         .where = fmt::format("{} and {}", earlier->second.string(), subtitles.string()),
         .fix = "name those in the spoken language as the sources, such as FOLDER/*.en.vtt"});
  }

  void note_untranscribed() {
    std::set<fs::path> named;
    const auto in_full = [](const fs::path& file) { return fs::absolute(file).lexically_normal(); };
    for (const Utterance& utterance : corpus_.utterances) named.insert(in_full(utterance.audio));
    for (const fs::path& file : recordings_) {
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
  Paths recordings_;
  std::map<fs::path, fs::path> subtitles_;  ///< By their recordings.
  std::set<fs::path> read_;                 ///< The files with transcripts that were used.
  Corpus corpus_;
};

}  // namespace

Corpus read_folder(const SourceOptions& options) {
  if (is_file(options.source / "wav.scp")) return read_listing(options);
  return FolderReader(options).read();
}

}  // namespace fairtrain::prepare
