// NeMo's manifests and Hugging Face's metadata.jsonl: an object for each utterance.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/prepare/sources.h"

namespace fairtrain::prepare {
namespace {

using Json = nlohmann::json;

std::optional<double> seconds_under(const Json& object, const char* key, const std::string& where) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  if (found->is_number() && found->get<double>() >= 0) return found->get<double>();
  throw UserError({.what = fmt::format("\"{}\" is {}", key, found->dump()),
                   .where = where,
                   .fix = "give it in seconds, as a number without quotes"});
}

Utterance read_object(std::string_view line, const std::string& where,
                      const SourceOptions& options) {
  const Json object = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) {
    throw UserError(
        {.what = "the line is not a JSON object in UTF-8",
         .where = where,
         .fix = R"(write one per line, like {"audio_filepath": "a.wav", "text": "hi"})"});
  }
  std::vector<std::string> keys, values;
  for (const auto& [key, value] : object.items()) {
    keys.push_back(key);
    values.push_back(value.is_string() ? value.get<std::string>()
                     : value.is_null() ? ""
                                       : value.dump());
  }
  const Columns columns = find_columns(keys, options);
  const bool lacks_speaker = !options.speaker_column.empty() && !columns.speaker;
  if (!columns.audio || !columns.text || lacks_speaker) {
    const char* missing = !columns.audio ? "audio" : !columns.text ? "text" : "speaker";
    throw UserError({.what = fmt::format("the object has no {} among its keys: {}", missing,
                                         fmt::join(keys, ", ")),
                     .where = where,
                     .fix = fmt::format("add it, or name its key with --{}-column", missing)});
  }
  Utterance utterance{.where = where,
                      .audio = locate_audio(values[*columns.audio], options),
                      .text = values[*columns.text],
                      .speaker = columns.speaker ? values[*columns.speaker] : ""};
  // Without an offset, the duration only describes the file.
  if (const auto offset = seconds_under(object, "offset", where)) {
    utterance.segment = {.start_seconds = *offset};
    if (const auto duration = seconds_under(object, "duration", where); duration > 0) {
      utterance.segment->end_seconds = *offset + *duration;
    }
  }
  return utterance;
}

}  // namespace

Corpus read_json_lines(const SourceOptions& options) {
  Corpus corpus{.layout = "JSON Lines"};
  for_each_entry(options.source, [&](std::string_view line, const std::string& where) {
    corpus.utterances.push_back(read_object(line, where, options));
  });
  return corpus;
}

}  // namespace fairtrain::prepare
