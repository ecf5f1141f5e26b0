#include "fairtrain/checkpoint/unpack.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fairtrain/checkpoint/element_type.h"
#include "fairtrain/checkpoint/input.h"
#include "fairtrain/checkpoint/pickle/reader.h"
#include "fairtrain/checkpoint/pickle/text.h"

namespace fairtrain::checkpoint {
namespace {

using pickle::Object;
using Kind = Object::Kind;

constexpr size_t kMaxDepth = 128;

// A shared object is copied to each place that uses it, so a short pickle can describe a vast
// tree. The copies draw on a budget, in bytes.
constexpr int64_t kValueCost = 64;
constexpr int64_t kTensorCost = 256;
constexpr int64_t kBudget = 2 * kValueCost * pickle::kMaxObjects;

class Unpacker {
 public:
  explicit Unpacker(const Storages& storages) : storages_(storages) {}

  Node unpack(const Object& object) {
    spend(kValueCost + std::ssize(object.text));
    if (std::ranges::find(ancestors_, &object) != ancestors_.end()) return {};
    if (ancestors_.size() == kMaxDepth) fail_damaged("its values are nested absurdly deep");
    ancestors_.push_back(&object);
    Node node = convert(object);
    ancestors_.pop_back();
    return node;
  }

 private:
  void spend(int64_t bytes) {
    budget_ -= bytes;
    if (budget_ < 0) fail_damaged("its pickle expands to an absurd size");
  }

  Node convert(const Object& object) {
    switch (object.kind) {
      case Kind::kNone:
        return {};
      case Kind::kBool:
        return object.integer != 0;
      case Kind::kInteger:
        return object.integer;
      case Kind::kReal:
        return object.real;
      case Kind::kText:
      case Kind::kGlobal:
        return object.text;
      case Kind::kSequence:
        return list(object);
      case Kind::kDict:
        return dict(object);
      case Kind::kCall:
        return call(object);
      case Kind::kPersistentId:
        return whole_storage(object);
    }
    return {};
  }

  Node::List list(const Object& object) {
    Node::List nodes;
    for (const Object* item : object.items) nodes.push_back(unpack(*item));
    return nodes;
  }

  Node::Dict dict(const Object& object) {
    Node::Dict nodes;
    for (const auto& [key, value] : object.entries) {
      std::string name = key_text(unpack(*key));
      nodes.emplace_back(std::move(name), unpack(*value));
    }
    return nodes;
  }

  static std::string key_text(const Node& key) {
    if (const auto* text = key.get<std::string>()) return *text;
    if (const auto* integer = key.get<int64_t>()) return std::to_string(*integer);
    if (const auto* real = key.get<double>()) return fmt::format("{}", *real);
    if (const auto* flag = key.get<bool>()) return *flag ? "True" : "False";
    const auto* tuple = key.get<Node::List>();
    if (tuple == nullptr) return "None";
    std::string text;
    for (const Node& item : *tuple) text += (text.empty() ? "" : ", ") + key_text(item);
    return "(" + text + ")";
  }

  Node call(const Object& object) {
    const std::string_view name = object.called();
    if (name == "torch._tensor._rebuild_from_type_v2") {
      return tensor(object.argument(0).as_global(), object.argument(2));
    }
    if (name.starts_with("torch._utils._rebuild_tensor")) return tensor(name, *object.arguments);
    if (name.starts_with("torch._utils._rebuild_parameter") ||
        name == "torch._utils._rebuild_device_tensor_from_cpu_tensor") {
      return unpack(object.argument(0));
    }
    if (name.starts_with("omegaconf.")) return omegaconf_node(object);
    if (name.starts_with("numpy.") && name.ends_with(".scalar")) return numpy_scalar(object);
    if (name == "_codecs.encode") return bytes(object);
    // Some versions of Python store an enum as getattr(class, name).
    if (name == "builtins.getattr") return unpack(object.argument(1));
    if (name == "collections.defaultdict") return dict(object);
    if (name == "collections.OrderedDict") return ordered_dict(object);
    return instance(object);
  }

  /// Leaves out the state, where a model's state dict keeps its modules' versions.
  Node::Dict ordered_dict(const Object& object) {
    if (object.arguments->items.empty()) return dict(object);
    // Python 2 passes the entries to the constructor.
    Object pairs;
    for (const Object* pair : object.argument(0).items) {
      pairs.entries.emplace_back(&pair->item(0), &pair->item(1));
    }
    spend(kValueCost * std::ssize(pairs.entries));
    return dict(pairs);
  }

  Node instance(const Object& object) {
    if (!object.entries.empty()) return dict(object);
    if (!object.items.empty()) return list(object);
    if (object.state != nullptr) return state(*object.state);
    const std::vector<const Object*>& arguments = object.arguments->items;
    if (arguments.empty()) return Node::Dict();
    // One argument is the content of a set, a torch.Size or an enum.
    return unpack(arguments.size() == 1 ? *arguments.front() : *object.arguments);
  }

  /// A class with `__slots__` has two dictionaries of attributes, of which the first may be None.
  Node state(const Object& object) {
    const bool has_slots =
        object.items.size() == 2 && object.item(1).kind == Kind::kDict &&
        (object.item(0).kind == Kind::kDict || object.item(0).kind == Kind::kNone);
    if (!has_slots) return unpack(object);
    Node::Dict attributes = dict(object.item(0));
    for (auto& slot : dict(object.item(1))) attributes.push_back(std::move(slot));
    return attributes;
  }

  const Object* attribute(const Object& object, std::string_view name) {
    if (object.state != nullptr) spend(std::ssize(object.state->entries));
    return object.attribute(name);
  }

  Node omegaconf_node(const Object& object) {
    if (const Object* content = attribute(object, "_content")) return unpack(*content);
    const Object* stored = attribute(object, "_val");
    if (stored == nullptr) return instance(object);
    Node value = unpack(*stored);
    // An enum is usually stored by value; its node has the table from names to values.
    const Object* fields = attribute(object, "fields");
    if (fields != nullptr && stored->kind == Kind::kCall &&
        stored->called() != "builtins.getattr") {
      const std::string wanted = key_text(value);
      for (const auto& [name, member] : dict(*fields)) {
        if (key_text(member) == wanted) return name;
      }
    }
    return value;
  }

  std::string bytes(const Object& object) {
    const bool encoded = object.called() == "_codecs.encode";
    const std::string& text = (encoded ? object.argument(0) : object).as_text();
    spend(std::ssize(text));
    return encoded ? pickle::encode_latin1(text) : text;
  }

  Node numpy_scalar(const Object& object) {
    const Object& dtype = object.argument(0);
    const ElementType* type = find_element_type(&ElementType::numpy, dtype.argument(0).as_text());
    if (type == nullptr || c10::isComplexType(type->scalar_type)) return instance(object);
    spend(kTensorCost);
    std::string data = bytes(object.argument(1));
    if (dtype.state != nullptr && dtype.state->item(1).text == ">") std::ranges::reverse(data);
    const at::Tensor storage = allocate_bytes(std::ssize(data));
    std::ranges::copy(data, static_cast<char*>(storage.data_ptr()));
    if (type->scalar_type == at::kBool) return view_of(storage, {.type = at::kByte}).is_nonzero();
    const at::Tensor scalar = view_of(storage, {.type = type->scalar_type});
    if (scalar.is_floating_point() || type->scalar_type == at::kUInt64) {
      const auto real = scalar.item<double>();
      if (scalar.is_floating_point() || real >= 0x1p63) return real;
    }
    return scalar.item<int64_t>();
  }

  const at::Tensor& storage(const StorageId& id) {
    spend(kTensorCost);
    const auto found = storages_.find(id.key);
    if (found == storages_.end()) fail_damaged(fmt::format("its storage '{}' is missing", id.key));
    return found->second;
  }

  Node whole_storage(const Object& persistent_id) {
    const std::optional<StorageId> id = StorageId::parse(persistent_id);
    if (!id) return {};
    return view_of(storage(*id), View::contiguous(id->type, {id->elements}));
  }

  /// The arguments are (storage, offset, sizes, strides, requires_grad, hooks, [dtype], [flags]).
  at::Tensor tensor(std::string_view rebuild, const Object& arguments) {
    const std::optional<StorageId> id = StorageId::parse(arguments.item(0));
    if (!id) fail_damaged("a tensor has no storage");
    View view = {.type = id->type,
                 .offset = arguments.item(1).as_integer(),
                 .sizes = arguments.item(2).as_integers(),
                 .strides = arguments.item(3).as_integers()};
    spend(2 * sizeof(int64_t) * view.sizes.size());
    if (rebuild.ends_with("_v3")) {
      const std::string_view dtype = arguments.item(6).as_global();
      view.type = scalar_type_named(&ElementType::torch, dtype.substr(dtype.rfind('.') + 1));
    }
    if (arguments.items.size() > 6 && !arguments.items.back()->entries.empty()) {
      fail_unsupported("a lazily negated or conjugated tensor");
    }
    return view_of(storage(*id), view);
  }

  const Storages& storages_;
  std::vector<const Object*> ancestors_;
  int64_t budget_ = kBudget;
};

}  // namespace

Node unpack(const Object& root, const Storages& storages) {
  return Unpacker(storages).unpack(root);
}

}  // namespace fairtrain::checkpoint
