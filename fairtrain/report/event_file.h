#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "fairtrain/base/report_file.h"
#include "fairtrain/report/record.h"

namespace fairtrain::report {

/// Writes records as TensorBoard's event files, with a subfolder for each split and the update as
/// the step. Each start of a run adds new files.
class EventFiles {
 public:
  /// `first_update` is the count at which the run starts. TensorBoard then forgets what earlier
  /// starts logged beyond it, since those updates will be made again.
  EventFiles(std::filesystem::path folder, int64_t first_update);

  /// A failure to write costs one warning for each file.
  void append(const Record& record);

 private:
  struct Split {
    ReportFile file;
    std::string header;  ///< The events that open the file, until they are written.
  };

  Split& split_of(const Record& record);

  std::filesystem::path folder_;
  int64_t first_update_;
  std::map<std::string, Split> splits_;
};

}  // namespace fairtrain::report
