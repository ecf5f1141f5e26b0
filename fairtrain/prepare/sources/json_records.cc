#include "fairtrain/prepare/sources/json_records.h"

#include <algorithm>
#include <fstream>

#include <nlohmann/json.hpp>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/prepare/sources/archive.h"
#include "fairtrain/prepare/sources/columns.h"
#include "fairtrain/prepare/sources/readers.h"

namespace fairtrain::prepare {
namespace {

using Json = nlohmann::json;
using VisitRecord = std::function<void(const Json&, const std::string&)>;

/// The parser itself takes any depth, but copying and printing do not.
void limit_nesting(const Json& value, size_t depth, const std::string& where) {
  config::check_nesting(depth, where);
  if (!value.is_structured()) return;
  for (const Json& item : value) limit_nesting(item, depth + 1, where);
}

bool holds_objects(const Json& value) {
  return value.is_structured() && !value.empty() &&
         std::all_of(value.begin(), value.end(), [](const Json& item) { return item.is_object(); });
}

/// The part of a document that holds the records; null if the document is one record itself.
Json* records_in(Json& document) {
  if (!document.is_object()) return &document;
  if (document.empty()) return nullptr;
  for (const char* key : {"data", "utterances", "items", "records"}) {
    if (document.contains(key) && holds_objects(document[key])) return &document[key];
  }
  const bool by_file_name = audio::has_audio_extension(document.begin().key());
  return by_file_name || holds_objects(document) ? &document : nullptr;
}

/// Whisper writes NAME.json for the recording NAME, with the start and end of each segment.
bool is_whispers(const Json& document) {
  const auto is_timed = [](const Json& segment) {
    return segment.value("start", Json()).is_number() && segment.value("end", Json()).is_number();
  };
  const auto segments = document.find("segments");
  return segments != document.end() && holds_objects(*segments) &&
         std::all_of(segments->begin(), segments->end(), is_timed) &&
         !find_columns(RecordCells(document).keys, {}).audio;
}

Json records_of_whisper(const Json& document, const std::filesystem::path& file) {
  Json records = Json::array();
  for (const Json& segment : document["segments"]) {
    const double start = segment["start"], end = segment["end"];
    records.push_back({{"audio", file.stem().native()},
                       {"offset", start},
                       {"duration", std::max(end - start, 1e-3)},  // 0 would mean all the rest.
                       {"text", segment.value("text", Json())},
                       {"speaker", segment.value("speaker", Json())}});
  }
  return records;
}

void visit_document(Json document, const std::string& file, const VisitRecord& visit) {
  limit_nesting(document, 0, file);
  if (is_whispers(document)) document = records_of_whisper(document, file);
  Json* records = records_in(document);
  if (records == nullptr) return visit(document, file + ":1");
  int64_t number = 0;
  for (const auto& entry : records->items()) {
    Json& record = entry.value();
    const std::string where = records->is_object() ? fmt::format("{}, '{}'", file, entry.key())
                                                   : fmt::format("{}, item {}", file, ++number);
    if (audio::has_audio_extension(entry.key())) {
      if (record.is_string()) record = Json{{"text", record}};
      if (record.is_object()) record.emplace("file", entry.key());
    }
    if (!record.is_object()) {
      throw UserError({.what = "an entry is not a JSON object",
                       .where = where,
                       .fix = R"(write each like {"audio_filepath": "a.wav", "text": "hi"})"});
    }
    visit(record, where);
  }
}

/// Nothing if the file is not one document, and may be JSON Lines.
std::optional<Json> parse_document(const std::filesystem::path& file) {
  if (!has_ending(file, {".json"}) || !is_file(file)) return std::nullopt;
  std::ifstream stream(file, std::ios::binary);
  try {
    return Json::parse(stream);
  } catch (const Json::exception& error) {
    std::string first_line;
    std::getline(std::ifstream(file) >> std::ws, first_line);
    const bool is_document = trim(first_line).ends_with('{') || trim(first_line).ends_with('[') ||
                             first_line.starts_with('[');
    if (!is_document) return std::nullopt;
    const std::string_view reason = error.what();
    throw UserError({.what = fmt::format("the file is not valid JSON:{}",
                                         shortened(reason.substr(reason.find(']') + 1), 300)),
                     .where = file.string(),
                     .fix = "correct it there, and save it as UTF-8"});
  }
}

}  // namespace

Json parse_record(std::string_view text, const std::string& where) {
  Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  limit_nesting(object, 0, where);
  if (object.is_object()) return object;
  throw UserError({.what = "the line is not a JSON object in UTF-8",
                   .where = where,
                   .fix = R"(write one per line, like {"audio_filepath": "a.wav", "text": "hi"})"});
}

void for_each_record(const std::filesystem::path& file, const VisitRecord& visit) {
  if (std::optional<Json> document = parse_document(file)) {
    return visit_document(std::move(*document), file, visit);
  }
  const auto visit_line = [&](std::string_view line, const std::string& where) {
    visit(parse_record(line, where), where);
  };
  (has_ending(file, {".gz"}) ? for_each_compressed_entry : for_each_entry)(file, visit_line);
}

RecordCells::RecordCells(const Json& object) {
  for (const auto& entry : object.items()) {
    // Hugging Face writes a recording as {"path": ...}.
    const Json& value = entry.value().contains("path") ? entry.value()["path"] : entry.value();
    keys.push_back(entry.key());
    values.push_back(value.is_string() ? value.get<std::string>()
                     : value.is_null() ? ""
                                       : value.dump());
  }
}

}  // namespace fairtrain::prepare
