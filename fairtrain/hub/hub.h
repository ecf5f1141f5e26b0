#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

/// Models from the Hugging Face Hub, kept in the cache that huggingface_hub uses.
namespace fairtrain::hub {

/// Whether `name` begins with "hf://".
bool is_address(std::string_view name);

/// One commit of a repository, as a folder that holds the files asked for so far.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual const std::filesystem::path& folder() const = 0;

  /// Brings a file into folder(). False if the repository, or offline the cache, lacks it.
  virtual bool fetch(const std::string& file) = 0;
};

/// Fetches config.json of `address`, which is hf://ORG/NAME[@REVISION], lets `choose` fetch what
/// else it needs, and returns their folder. `choose` returns whether it found all that it cannot do
/// without; if the hub fails, it is called again with what the cache holds. Any number of processes
/// may ask at once. Throws UserError, or RunError if the hub or the disk fails.
std::filesystem::path download(const std::string& address,
                               const std::function<bool(Snapshot&)>& choose);

}  // namespace fairtrain::hub
