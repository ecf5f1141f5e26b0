#include "fairtrain/checkpoint/pickle/object.h"

#include "fairtrain/checkpoint/input.h"

namespace fairtrain::checkpoint::pickle {
namespace {

void expect(bool found, std::string_view what) {
  if (!found) fail_damaged(fmt::format("its pickle lacks {} where one belongs", what));
}

}  // namespace

int64_t Object::as_integer() const {
  expect(kind == Kind::kInteger, "an integer");
  return integer;
}

const std::string& Object::as_text() const {
  expect(kind == Kind::kText, "a string");
  return text;
}

const std::string& Object::as_global() const {
  expect(kind == Kind::kGlobal, "a class name");
  return text;
}

std::vector<int64_t> Object::as_integers() const {
  // A shape may be a torch.Size, which is a call with the tuple as its argument.
  const Object& tuple = kind == Kind::kCall ? argument(0) : *this;
  expect(tuple.kind == Kind::kSequence, "a tuple");
  std::vector<int64_t> integers;
  integers.reserve(tuple.items.size());
  for (const Object* element : tuple.items) integers.push_back(element->as_integer());
  return integers;
}

const Object& Object::item(size_t index) const {
  expect(index < items.size(), "a tuple's element");
  return *items[index];
}

const Object& Object::argument(size_t index) const {
  if (arguments == nullptr) fail_damaged("its pickle lacks a call where one belongs");
  return arguments->item(index);
}

std::string_view Object::called() const {
  if (callee == nullptr || callee->kind != Kind::kGlobal) return {};
  return callee->text;
}

const Object* Object::attribute(std::string_view name) const {
  if (state == nullptr) return nullptr;
  for (const auto& [key, value] : state->entries) {
    if (key->text == name) return value;
  }
  return nullptr;
}

}  // namespace fairtrain::checkpoint::pickle
