#include "fairtrain/checkpoint/storages.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include <ATen/ops/empty.h>

#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/input.h"

namespace fairtrain::checkpoint {
namespace {

constexpr size_t kMaxDimensions = 64;
constexpr size_t kMaxKeyLength = 256;

// A zero stride lets a few bytes pose as a huge tensor, which its first copy would make real.
constexpr int64_t kMaxRepeatedElements = 1U << 24U;

}  // namespace

std::optional<StorageId> StorageId::parse(const pickle::Object& persistent_id) {
  // ("storage", class, key, device, elements), and in the older layout a sixth entry
  if (persistent_id.argument(0).text != "storage") return std::nullopt;
  if (persistent_id.arguments->items.size() > 5 &&
      persistent_id.argument(5).kind != pickle::Object::Kind::kNone) {
    fail_unsupported("a storage view of PyTorch 0.3");
  }
  const std::string& key = persistent_id.argument(2).as_text();
  if (key.size() > kMaxKeyLength) fail_damaged("a storage has an absurdly long name");
  std::string_view name = persistent_id.argument(1).as_global();
  name.remove_prefix(name.rfind('.') + 1);
  return StorageId{.key = key,
                   .type = name == "UntypedStorage"
                               ? c10::kByte
                               : scalar_type_named(&ElementType::storage, name),
                   .elements = persistent_id.argument(4).as_integer()};
}

int64_t StorageId::bytes() const { return checked_product(elements, c10::elementSize(type)); }

at::Tensor allocate_bytes(int64_t count) { return at::empty({count}, at::kByte); }

View View::contiguous(c10::ScalarType type, std::vector<int64_t> sizes) {
  std::vector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    strides[i] = stride;
    stride = checked_product(stride, std::max<int64_t>(sizes[i], 1));
  }
  return {.type = type, .offset = 0, .sizes = std::move(sizes), .strides = std::move(strides)};
}

int64_t View::elements() const {
  int64_t count = 1;
  for (const int64_t size : sizes) count = checked_product(count, size);
  return count;
}

at::Tensor view_of(const at::Tensor& storage, const View& view) {
  if (view.sizes.size() != view.strides.size() || view.sizes.size() > kMaxDimensions) {
    fail_damaged("a tensor has an impossible number of dimensions");
  }
  const int64_t elements = view.elements();
  if (elements == 0) {
    // An empty tensor's offset and strides mean nothing, but the strides of its shape must not
    // overflow.
    return at::empty(View::contiguous(view.type, view.sizes).sizes, view.type);
  }
  int64_t last = view.offset;
  for (size_t i = 0; i < view.sizes.size(); ++i) {
    last = checked_sum(last, checked_product(view.sizes[i] - 1, view.strides[i]));
  }
  const int64_t available = storage.numel() / static_cast<int64_t>(c10::elementSize(view.type));
  if (last < 0 || last >= available) {
    fail_damaged(
        fmt::format("a tensor reaches outside its storage, to element {} of {}", last, available));
  }
  if (elements > std::max(available, kMaxRepeatedElements)) {
    fail_damaged(fmt::format("a tensor has an absurd size, {} elements in a storage of {}",
                             elements, available));
  }
  return at::empty({0}, view.type).set_(storage.storage(), view.offset, view.sizes, view.strides);
}

}  // namespace fairtrain::checkpoint
