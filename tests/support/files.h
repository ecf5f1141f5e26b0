#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fairtrain/base/error.h"

namespace fairtrain::testing {

/// A path in the checkout, such as "configs/finetune".
std::filesystem::path source_path(std::string_view relative);

/// A path under tests/fixtures/.
std::filesystem::path fixture(std::string_view relative);

/// The folder of real speech: $FAIRTRAIN_SPEECH, or ../shared/speech. It may be absent, and a test
/// that needs it then skips.
std::filesystem::path speech_folder();

/// What AV-HuBERT has recorded: $FAIRTRAIN_AV_HUBERT, or ../shared/reference/av-hubert. Its licence
/// keeps it out of the repository, so it may be absent too.
std::filesystem::path av_hubert_folder();

/// An empty folder that is removed, with its contents, at the end of the test.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

  /// Writes a file, making its parent folders, and returns its path.
  std::filesystem::path write(std::string_view relative, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

/// The text of the UserError that `action` throws. Fails the test if it throws none.
template <class Action>
std::string user_error(Action&& action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.what();
  }
  ADD_FAILURE() << "expected a UserError";
  return "";
}

}  // namespace fairtrain::testing
