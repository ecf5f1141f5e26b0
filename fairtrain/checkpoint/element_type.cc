#include "fairtrain/checkpoint/element_type.h"

#include <algorithm>
#include <array>

#include "fairtrain/checkpoint/input.h"

namespace fairtrain::checkpoint {
namespace {

constexpr auto kTypes = std::to_array<ElementType>({
    {c10::kFloat, "float32", "FloatStorage", "F32", "f4"},
    {c10::kDouble, "float64", "DoubleStorage", "F64", "f8"},
    {c10::kHalf, "float16", "HalfStorage", "F16", "f2"},
    {c10::kBFloat16, "bfloat16", "BFloat16Storage", "BF16", ""},
    {c10::kLong, "int64", "LongStorage", "I64", "i8"},
    {c10::kInt, "int32", "IntStorage", "I32", "i4"},
    {c10::kShort, "int16", "ShortStorage", "I16", "i2"},
    {c10::kChar, "int8", "CharStorage", "I8", "i1"},
    {c10::kByte, "uint8", "ByteStorage", "U8", "u1"},
    {c10::kBool, "bool", "BoolStorage", "BOOL", "b1"},
    {c10::kComplexFloat, "complex64", "ComplexFloatStorage", "C64", "c8"},
    {c10::kComplexDouble, "complex128", "ComplexDoubleStorage", "", "c16"},
    {c10::kUInt16, "uint16", "", "U16", "u2"},
    {c10::kUInt32, "uint32", "", "U32", "u4"},
    {c10::kUInt64, "uint64", "", "U64", "u8"},
    {c10::kFloat8_e4m3fn, "float8_e4m3fn", "", "F8_E4M3", ""},
    {c10::kFloat8_e5m2, "float8_e5m2", "", "F8_E5M2", ""},
});

}  // namespace

const ElementType* find_element_type(std::string_view ElementType::* format,
                                     std::string_view name) {
  const auto found = std::ranges::find(kTypes, name, format);
  return name.empty() || found == kTypes.end() ? nullptr : &*found;
}

c10::ScalarType scalar_type_named(std::string_view ElementType::* format, std::string_view name) {
  const ElementType* type = find_element_type(format, name);
  if (type == nullptr) fail_unsupported(fmt::format("a tensor of type '{}'", name));
  return type->scalar_type;
}

const ElementType& element_type(c10::ScalarType scalar_type) {
  const auto found = std::ranges::find(kTypes, scalar_type, &ElementType::scalar_type);
  FT_CHECK(found != kTypes.end(), "cannot store a tensor of type {}", c10::toString(scalar_type));
  return *found;
}

}  // namespace fairtrain::checkpoint
