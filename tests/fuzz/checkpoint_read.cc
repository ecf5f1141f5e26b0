// Any bytes give a checkpoint's content or a UserError. Seed it with tests/fixtures/checkpoints,
// which has a small file in each layout.

#include <cstdint>
#include <string>

#include <sys/mman.h>
#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/checkpoint/file.h"

namespace {

using fairtrain::checkpoint::Node;

/// Checksums of zero, as torch.save can write them, let a changed pickle through.
void clear_zip_checksums(std::string& bytes) {
  constexpr size_t kChecksumOffset = 16, kChecksumBytes = 4;
  if (!bytes.starts_with("PK")) return;
  for (size_t entry = 0; (entry = bytes.find("PK\x01\x02", entry + 1)) != std::string::npos;) {
    if (entry + kChecksumOffset + kChecksumBytes > bytes.size()) break;
    bytes.replace(entry + kChecksumOffset, kChecksumBytes, kChecksumBytes, '\0');
  }
}

/// Reads the far end of every tensor, for the sanitizer to check.
void touch_tensors(const Node& node) {
  if (const auto* list = node.get<Node::List>()) {
    for (const Node& item : *list) touch_tensors(item);
  } else if (const auto* dict = node.get<Node::Dict>()) {
    for (const auto& entry : *dict) touch_tensors(entry.second);
  } else if (const auto* tensor = node.get<at::Tensor>(); tensor && tensor->numel() > 0) {
    int64_t last = 0;
    for (int64_t i = 0; i < tensor->dim(); ++i) last += (tensor->size(i) - 1) * tensor->stride(i);
    const auto* bytes = static_cast<const volatile char*>(tensor->const_data_ptr());
    [[maybe_unused]] const char byte = bytes[(last + 1) * tensor->element_size() - 1];
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("checkpoint", 0);
  std::string bytes(data, data + size);
  clear_zip_checksums(bytes);
  FT_CHECK(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), size, 0) == std::ssize(bytes),
           "cannot write the input");
  try {
    touch_tensors(fairtrain::checkpoint::read(fmt::format("/proc/self/fd/{}", file)));
  } catch (const fairtrain::UserError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
