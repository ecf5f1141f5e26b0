#pragma once

#include <string_view>

#include <c10/core/ScalarType.h>

namespace fairtrain::checkpoint {

/// A dtype under each of its names. A name is empty where that format has none.
struct ElementType {
  c10::ScalarType scalar_type;
  std::string_view torch;        ///< "float32", in the module `torch`
  std::string_view storage;      ///< "FloatStorage"; newer dtypes go in untyped storages
  std::string_view safetensors;  ///< "F32"
  std::string_view numpy;        ///< "f4"
};

/// The type that has `name` in the column `format`, such as `&ElementType::numpy`; or null.
const ElementType* find_element_type(std::string_view ElementType::* format, std::string_view name);

/// The scalar type that find_element_type() finds. Throws UserError for an unknown name.
c10::ScalarType scalar_type_named(std::string_view ElementType::* format, std::string_view name);

const ElementType& element_type(c10::ScalarType scalar_type);

}  // namespace fairtrain::checkpoint
