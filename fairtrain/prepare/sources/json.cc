// The manifests of NeMo, SpeechBrain and Hugging Face: an object for each utterance.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "fairtrain/base/error.h"
#include "fairtrain/prepare/sources/columns.h"
#include "fairtrain/prepare/sources/json_records.h"
#include "fairtrain/prepare/sources/lhotse.h"
#include "fairtrain/prepare/sources/readers.h"

namespace fairtrain::prepare {
namespace {

/// Ends the reading of a file whose first object shows it to be lhotse's.
struct IsLhotse : std::exception {};

Utterance read_object(const RecordCells& cells, const std::string& where,
                      const SourceOptions& options, std::string& unread_time) {
  const Columns columns = find_columns(cells.keys, options);
  require_named_columns(cells.keys, options, where);
  if (!columns.suffice(options)) {
    const char* missing = !columns.audio ? "audio" : "text";
    throw UserError({.what = fmt::format("the object has no {} among its keys: {}", missing,
                                         fmt::join(cells.keys, ", ")),
                     .where = where,
                     .fix = fmt::format("add it, or name its key with --{}-column", missing)});
  }
  if (columns.unread_time) unread_time = cells.keys[*columns.unread_time];
  return read_cells(cells.values, columns, where);
}

}  // namespace

Corpus read_json(const SourceOptions& options) {
  Corpus corpus{.layout = "JSON"};
  std::string unread_time;
  try {
    for_each_record(options.source, [&](const nlohmann::json& object, const std::string& where) {
      const RecordCells cells(object);
      if (corpus.utterances.empty() && !find_columns(cells.keys, options).audio &&
          is_lhotse_record(object)) {
        throw IsLhotse();
      }
      corpus.utterances.push_back(read_object(cells, where, options, unread_time));
    });
  } catch (const IsLhotse&) {
    return read_lhotse(options);
  }
  if (!unread_time.empty()) notice_unread_time(unread_time);
  return corpus;
}

}  // namespace fairtrain::prepare
