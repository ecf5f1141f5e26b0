#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "fairtrain/base/error.h"
#include "fairtrain/hub/http.h"

namespace fairtrain::hub {

/// The hub did not deliver, so a copy in the cache is worth looking for.
struct HubFailure : RunError {
  HubFailure(Problem problem, bool refused) : RunError(std::move(problem)), refused(refused) {}
  bool refused;  ///< The hub answered, and the model's name or the token is wrong.
};

struct RemoteFile {
  std::string commit;
  std::string etag;  ///< A plain name. For a large file it is the content's SHA-256.
  int64_t size;
};

inline constexpr int kAttempts = 5;

struct Lookup {
  std::optional<RemoteFile> file;
  /// The hub itself says that the commit has no such file. Any other 404 may be a proxy's, and
  /// temporary.
  bool surely_absent = false;
};

/// What the hub says of the file at `path`. Throws HubFailure.
Lookup look_up(const Client& client, const std::string& path, int attempts);

/// Appends to `partial` until it is the whole of `file`, with the right checksum. The count of
/// failed attempts restarts whenever the download advances. Progress is logged under `label`.
/// Throws HubFailure or RunError.
void complete_download(const Client& client, const std::string& path, const RemoteFile& file,
                       const std::filesystem::path& partial, const std::string& label);

}  // namespace fairtrain::hub
