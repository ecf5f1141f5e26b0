#include "fairtrain/checkpoint/pickle/reader.h"

#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "fairtrain/checkpoint/pickle/opcode.h"
#include "fairtrain/checkpoint/pickle/text.h"

namespace fairtrain::checkpoint::pickle {
namespace {

using Kind = Object::Kind;

// Each instruction adds at most one pointer to a stack or a container, so this bounds them all.
constexpr int64_t kMaxInstructions = 4 * kMaxObjects;
constexpr size_t kMaxNameLength = 1024;
constexpr int64_t kMaxGlobals = 20'000;

/// Python's pickle machine, less everything that would run code.
class Machine {
 public:
  explicit Machine(Input& input) : input_(input) {}

  Document run() && {
    for (int64_t count = 0; count < kMaxInstructions; ++count) {
      const auto opcode = static_cast<Opcode>(input_.number<uint8_t>());
      if (opcode == Opcode::kStop) {
        document_.root = pop();
        return std::move(document_);
      }
      execute(opcode);
    }
    fail_damaged("its pickle is absurdly long");
  }

 private:
  // clang-format off
  void execute(Opcode opcode) {
    switch (opcode) {
      using enum Opcode;
      case kProto: return check_protocol(input_.number<uint8_t>());
      case kFrame: return input_.require(input_.number<uint64_t>());

      case kNone: push(Kind::kNone); return;
      case kNewTrue: push(Kind::kBool).integer = 1; return;
      case kNewFalse: push(Kind::kBool); return;
      case kBinInt: return push_integer<int32_t>();
      case kBinInt1: return push_integer<uint8_t>();
      case kBinInt2: return push_integer<uint16_t>();
      case kLong1: return push_long(counted<uint8_t>());
      case kLong4: return push_long(counted<uint32_t>());
      case kBinFloat: return push_float();

      case kShortBinUnicode: return push_text(from_python_text(counted<uint8_t>()));
      case kBinUnicode: return push_text(from_python_text(counted<uint32_t>()));
      case kBinUnicode8: return push_text(from_python_text(counted<uint64_t>()));
      case kShortBinBytes: case kShortBinString: return push_text(counted<uint8_t>());
      case kBinBytes: case kBinString: return push_text(counted<uint32_t>());
      case kBinBytes8: case kByteArray8: return push_text(counted<uint64_t>());

      case kEmptyTuple: case kEmptyList: case kEmptySet: return push_sequence({});
      case kTuple1: return push_sequence(pop_many(1));
      case kTuple2: return push_sequence(pop_many(2));
      case kTuple3: return push_sequence(pop_many(3));
      case kTuple: case kFrozenSet: return push_sequence(pop_to_mark());
      case kAppend: return append(pop_many(1));
      case kAppends: case kAddItems: return append(pop_to_mark());
      case kEmptyDict: push(Kind::kDict); return;
      case kSetItem: return set_items(pop_many(2));
      case kSetItems: return set_items(pop_to_mark());

      case kGlobal: return push_inline_global();
      case kStackGlobal: return push_stack_global();
      case kReduce: case kNewObj: return push_call();
      case kNewObjEx: pop(); return push_call();
      case kBuild: return build();
      case kBinPersId: return push_persistent_id();

      case kMark: return marks_.push_back(stack_.size());
      case kPop: pop(); return;
      case kPopMark: pop_to_mark(); return;
      case kBinPut: return remember(input_.number<uint8_t>());
      case kLongBinPut: return remember(input_.number<uint32_t>());
      case kMemoize: return remember(memo_.size());
      case kBinGet: return recall(input_.number<uint8_t>());
      case kLongBinGet: return recall(input_.number<uint32_t>());
      default: break;
    }
    fail_damaged(fmt::format("its pickle has an unknown instruction, {:#04x}",
                             static_cast<int>(opcode)));
  }
  // clang-format on

  static void check_protocol(int protocol) {
    if (protocol < 2 || protocol > 5) {
      fail_unsupported(fmt::format("a pickle of protocol {}", protocol));
    }
  }

  template <class Length>
  std::string counted() {
    return input_.bytes(input_.number<Length>());
  }

  std::string line() {
    std::string text;
    for (char next = input_.number<char>(); next != '\n'; next = input_.number<char>()) {
      if (text.size() == kMaxNameLength) fail_damaged("a class name in its pickle never ends");
      text += next;
    }
    return text;
  }

  Object& push(Kind kind) {
    if (std::ssize(*document_.objects) == kMaxObjects) {
      fail_damaged("its pickle has absurdly many values");
    }
    Object& object = document_.objects->emplace_back();
    object.kind = kind;
    stack_.push_back(&object);
    return object;
  }

  void require_operands(size_t count) const {
    const size_t floor = marks_.empty() ? 0 : marks_.back();
    if (stack_.size() - floor < count) fail_damaged("its pickle uses a value that it never gave");
  }

  Object& top() {
    require_operands(1);
    return *stack_.back();
  }

  const Object* pop() {
    const Object* object = &top();
    stack_.pop_back();
    return object;
  }

  std::vector<const Object*> pop_many(size_t count) {
    require_operands(count);
    std::vector<const Object*> objects(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return objects;
  }

  std::vector<const Object*> pop_to_mark() {
    if (marks_.empty()) fail_damaged("its pickle ends a group that it never began");
    std::vector<const Object*> objects = pop_many(stack_.size() - marks_.back());
    marks_.pop_back();
    return objects;
  }

  template <class T>
  void push_integer() {
    push(Kind::kInteger).integer = input_.number<T>();
  }

  /// `digits` are little-endian two's complement.
  void push_long(const std::string& digits) {
    const bool negative = !digits.empty() && static_cast<uint8_t>(digits.back()) >= 0x80;
    if (digits.size() <= sizeof(int64_t)) {
      int64_t value = negative ? -1 : 0;
      std::memcpy(&value, digits.data(), digits.size());
      push(Kind::kInteger).integer = value;
      return;
    }
    double value = negative ? -1 : 0;
    for (size_t i = digits.size(); i-- > 0;) value = value * 256 + static_cast<uint8_t>(digits[i]);
    push(Kind::kReal).real = value;
  }

  void push_float() {
    push(Kind::kReal).real = std::bit_cast<double>(__builtin_bswap64(input_.number<uint64_t>()));
  }

  void push_text(std::string text) { push(Kind::kText).text = std::move(text); }

  void push_sequence(std::vector<const Object*> items) {
    push(Kind::kSequence).items = std::move(items);
  }

  /// The top of the stack, which must be of that kind or an instance.
  Object& container(Kind kind) {
    Object& object = top();
    if (object.kind != kind && object.kind != Kind::kCall) {
      fail_damaged("its pickle adds to a value that is not a container");
    }
    return object;
  }

  void append(const std::vector<const Object*>& items) {
    Object& sequence = container(Kind::kSequence);
    sequence.items.insert(sequence.items.end(), items.begin(), items.end());
  }

  void set_items(const std::vector<const Object*>& pairs) {
    if (pairs.size() % 2 != 0) fail_damaged("its pickle has a key without a value");
    Object& dict = container(Kind::kDict);
    for (size_t i = 0; i < pairs.size(); i += 2) dict.entries.emplace_back(pairs[i], pairs[i + 1]);
  }

  void push_global(std::string_view module, std::string_view name) {
    // The stack's strings can be reused, so long ones would multiply.
    if (module.size() + name.size() > kMaxNameLength || ++globals_ > kMaxGlobals) {
      fail_damaged("its pickle has absurdly many or long class names");
    }
    // Protocol 2 keeps Python 2's name for this module.
    if (module == "__builtin__") module = "builtins";
    push(Kind::kGlobal).text = fmt::format("{}.{}", module, name);
  }

  void push_inline_global() {
    const std::string module = line();
    push_global(module, line());
  }

  void push_stack_global() {
    const std::vector<const Object*> names = pop_many(2);
    push_global(names[0]->as_text(), names[1]->as_text());
  }

  void push_call() {
    const std::vector<const Object*> operands = pop_many(2);
    Object& call = push(Kind::kCall);
    call.callee = operands[0];
    call.arguments = operands[1];
  }

  void build() {
    const Object* state = pop();
    container(Kind::kCall).state = state;
  }

  void push_persistent_id() {
    const Object* id = pop();
    Object& reference = push(Kind::kPersistentId);
    reference.arguments = id;
    document_.persistent_ids.push_back(&reference);
  }

  void remember(size_t slot) {
    if (slot >= kMaxObjects) fail_damaged("its pickle has an absurd memo index");
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = &top();
  }

  void recall(size_t slot) {
    if (slot >= memo_.size() || memo_[slot] == nullptr) {
      fail_damaged("its pickle refers to a value that it never stored");
    }
    stack_.push_back(memo_[slot]);
  }

  Input& input_;
  Document document_;
  std::vector<Object*> stack_;
  std::vector<size_t> marks_;
  std::vector<Object*> memo_;
  int64_t globals_ = 0;
};

}  // namespace

Document read(Input& input) { return Machine(input).run(); }

}  // namespace fairtrain::checkpoint::pickle
