#include "frontends/onnx/lowering/value.h"

#include <memory>
#include <string>
#include <variant>

namespace polyloom::onnx {

Value Value::Of(const StoredTensor& tensor, const std::string& name) {
  const auto* array = std::get_if<NarrowArray>(&tensor);
  if (array == nullptr) return {Constant{std::get<Array>(tensor), name}};
  Narrow narrow{
      .type = array->type,
      .bytes = std::make_shared<Value>(Value{Constant{array->bytes, name}})};
  if (HasFourBits(array->type)) narrow.packed_shape = array->shape;
  return {narrow};
}

}  // namespace polyloom::onnx
