#include "fairtrain/prepare/sources/lhotse.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/prepare/sources/decode_command.h"
#include "fairtrain/prepare/sources/json_records.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

bool is_recording(const Json& object) {
  return object.contains("sources") && object.contains("sampling_rate");
}

bool is_supervision(const Json& object) {
  return object.contains("recording_id") && object.contains("start");
}

bool is_cut(const Json& object) {
  return object.contains("supervisions") || object.contains("tracks") ||
         (object.contains("type") && object["type"] == "PaddingCut");
}

/// A channel or a list of them.
std::vector<int64_t> channels_in(const Json& value) {
  return value.is_array() ? value.get<std::vector<int64_t>>()
                          : std::vector<int64_t>{value.get<int64_t>()};
}

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : found->dump();
}

class LhotseReader {
 public:
  explicit LhotseReader(const SourceOptions& options) : options_(options) {}

  Corpus read() {
    bool paired = false;
    const bool names_recordings =
        options_.source.filename().native().find("recordings") != std::string::npos;
    each(names_recordings && options_.transcribed ? partner("recordings", "supervisions")
                                                  : options_.source,
         [&](const Json& object, const std::string& where) {
           if (is_cut(object)) return add_cut(object, where);
           if (is_recording(object) && !options_.transcribed) {
             return add(object, Json{{"start", 0}, {"duration", object.at("duration")}}, 0, where);
           }
           if (!std::exchange(paired, true)) {
             read_recordings(names_recordings ? options_.source
                                              : partner("supervisions", "recordings"));
           }
           add_supervision(object, where);
         });
    return std::move(corpus_);
  }

 private:
  static void each(const fs::path& file,
                   const std::function<void(const Json&, const std::string&)>& visit) {
    for_each_record(file, [&](const Json& object, const std::string& where) {
      try {
        visit(object, where);
      } catch (const Json::exception& error) {
        throw UserError(
            {.what = fmt::format("this is not as lhotse writes it: {}", shortened(error.what())),
             .where = where,
             .fix = "check the manifest with 'lhotse validate'"});
      }
    });
  }

  /// The file beside the source whose name has `other` in place of `own`.
  fs::path partner(std::string_view own, std::string_view other) const {
    fs::path file = options_.source.parent_path() /
                    replace_all(options_.source.filename().native(), own, other);
    if (file != options_.source && is_file(file)) return file;
    throw UserError({.what = fmt::format("found no lhotse manifest of {} to go with this", other),
                     .where = options_.source.string(),
                     .fix = "keep both in one folder, with names that differ only in 'recordings' "
                            "and 'supervisions'; or name a manifest of cuts"});
  }

  void read_recordings(const fs::path& file) {
    each(file, [&](const Json& recording, const std::string& /*where*/) {
      recordings_.emplace(recording.at("id").get<std::string>(), recording);
    });
  }

  void omit(std::string reason, const std::string& where) {
    corpus_.omissions.push_back({.reason = std::move(reason), .where = where});
  }

  void add_supervision(const Json& supervision, const std::string& where) {
    const auto recording = recordings_.find(supervision.at("recording_id").get<std::string>());
    if (recording == recordings_.end()) return omit("not among the recordings", where);
    add(recording->second, supervision, 0, where);
  }

  void add_cut(const Json& cut, const std::string& where) {
    if (!cut.contains("recording")) return omit("a cut that is no part of one recording", where);
    cut_id_ = text_at(cut, "id");
    if (!options_.transcribed) return add(cut["recording"], cut, 0, where);
    if (cut.at("supervisions").empty()) return omit("no transcript", where);
    for (const Json& supervision : cut["supervisions"]) {
      add(cut["recording"], supervision, cut.at("start").get<double>(), where);
    }
  }

  /// `part` has a start, counted from `offset` seconds into the recording, and a duration.
  void add(const Json& recording, const Json& part, double offset, const std::string& where) {
    const auto alters = [](const Json& transform) { return transform.at("name") != "Resample"; };
    if (const Json transforms = recording.value("transforms", Json());
        std::any_of(transforms.begin(), transforms.end(), alters)) {
      return omit("a perturbed copy, which task.augment can make in training", where);
    }
    const double start = offset + part.at("start").get<double>();
    const double duration = part.at("duration").get<double>();
    // Sums of rounded times may fall just short of zero.
    if (start < -1e-3 || duration <= 0) return omit("times that lie outside the recording", where);

    const std::vector<int64_t> wanted = channels_in(part.value("channel", Json::array()));
    for (const Json& source : recording.at("sources")) {
      const std::vector<int64_t> has = channels_in(source.at("channels"));
      const auto place = wanted.empty() ? has.begin() : std::ranges::find(has, wanted.front());
      if (place == has.end()) continue;
      std::optional<DecodedFile> file;
      if (source.at("type") == "file") file = {.file = text_at(source, "source")};
      // A Shar folder has each cut's audio in a tar file, which has been unpacked.
      if (source.at("type") == "shar") file = {.file = cut_id_};
      if (source.at("type") == "command") file = parse_decode_command(text_at(source, "source"));
      if (!file) return omit("audio that is not a local file", where);
      if (has.size() > 1 && wanted.size() == 1) file->channel = place - has.begin();
      corpus_.utterances.push_back({.where = where,
                                    .audio = file->file,
                                    .text = text_at(part, "text"),
                                    .speaker = text_at(part, "speaker"),
                                    .segment = Segment{std::max(start, 0.0), start + duration},
                                    .channel = file->channel});
      return;
    }
    omit("a channel that the recording lacks", where);
  }

  const SourceOptions& options_;
  std::map<std::string, Json> recordings_;
  std::string cut_id_;  ///< The id of the cut that is being read.
  Corpus corpus_{.layout = "lhotse's manifests"};
};

}  // namespace

bool is_lhotse_record(const Json& object) {
  return is_cut(object) || is_supervision(object) || is_recording(object);
}

Corpus read_lhotse(const SourceOptions& options) { return LhotseReader(options).read(); }

}  // namespace fairtrain::prepare
