// NeMo's manifests and Hugging Face's metadata.jsonl: an object for each utterance.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/prepare/columns.h"

namespace fairtrain::prepare {
namespace {

using Json = nlohmann::json;

Utterance read_object(std::string_view line, const std::string& where, const SourceOptions& options,
                      std::string& unread_time) {
  const auto limit_nesting = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    config::check_nesting(depth, where);
    return true;
  };
  const Json object = Json::parse(line, limit_nesting, /*allow_exceptions=*/false);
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
  if (!columns.audio || !columns.text) {
    const char* missing = !columns.audio ? "audio" : "text";
    throw UserError({.what = fmt::format("the object has no {} among its keys: {}", missing,
                                         fmt::join(keys, ", ")),
                     .where = where,
                     .fix = fmt::format("add it, or name its key with --{}-column", missing)});
  }
  require_named_columns(keys, options, where);
  if (columns.unread_time) unread_time = keys[*columns.unread_time];
  return read_cells(values, columns, where, options);
}

}  // namespace

Corpus read_json_lines(const SourceOptions& options) {
  Corpus corpus{.layout = "JSON Lines"};
  std::string unread_time;
  for_each_entry(options.source, [&](std::string_view line, const std::string& where) {
    corpus.utterances.push_back(read_object(line, where, options, unread_time));
  });
  if (!unread_time.empty()) notice_unread_time(unread_time);
  return corpus;
}

}  // namespace fairtrain::prepare
