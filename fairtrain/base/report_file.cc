#include "fairtrain/base/report_file.h"

#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <fmt/format.h>

namespace fairtrain {

bool ReportFile::append(std::string_view record) {
  if (!descriptor_) {
    std::error_code error;
    if (file_.has_parent_path()) std::filesystem::create_directories(file_.parent_path(), error);
    if (error) return fail(error.value());
    descriptor_ = Descriptor(
        open(file_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0666));
    if (!descriptor_) return fail(errno);
  }
  for (off_t done = 0; done < std::ssize(record);) {
    const ssize_t written = write(descriptor_.get(), record.data() + done, record.size() - done);
    if (written > 0) {
      done += written;
    } else if (const int error = errno; error != EINTR) {
      // Half a record would spoil the next one too.
      if (done > 0 &&
          ftruncate(descriptor_.get(), lseek(descriptor_.get(), 0, SEEK_END) - done) != 0) {
        descriptor_.reset();
      }
      return fail(error);
    }
  }
  return true;
}

bool ReportFile::fail(int error) {
  if (!std::exchange(warned_, true)) {
    warning_ = fmt::format("cannot write {}: {}; the run goes on, and this file will have a gap",
                           file_.string(), std::strerror(error));
  }
  return false;
}

}  // namespace fairtrain
