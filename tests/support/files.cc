#include "tests/support/files.h"

#include <cstdlib>

#include "fairtrain/base/files.h"

namespace fairtrain::testing {

namespace fs = std::filesystem;

fs::path source_path(std::string_view relative) {
  return fs::path(FAIRTRAIN_SOURCE_DIR) / relative;
}

fs::path fixture(std::string_view relative) { return source_path("tests/fixtures") / relative; }

fs::path speech_folder() {
  const char* named = std::getenv("FAIRTRAIN_SPEECH");
  return named != nullptr ? fs::path(named) : source_path("../shared/speech");
}

fs::path av_hubert_folder() {
  const char* named = std::getenv("FAIRTRAIN_AV_HUBERT");
  return named != nullptr ? fs::path(named) : source_path("../shared/reference/av-hubert");
}

TempFolder::TempFolder() {
  std::string pattern = (fs::temp_directory_path() / "fairtrain-test-XXXXXX").string();
  FT_CHECK(mkdtemp(pattern.data()) != nullptr, "cannot create {}", pattern);
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempFolder::write(std::string_view relative, std::string_view content) const {
  fs::path file = path_ / relative;
  make_folders(file.parent_path());
  write_file(file, content);
  return file;
}

}  // namespace fairtrain::testing
