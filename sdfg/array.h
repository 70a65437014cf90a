#ifndef POLYLOOM_SDFG_ARRAY_H_
#define POLYLOOM_SDFG_ARRAY_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/dtype.h"

namespace polyloom {

// A tensor's values in row-major order, aligned to 64 bytes. Copies are cheap:
// they share the elements until one of them is written.
class Array {
 public:
  Array() : Array(DType::kFloat32, {0}) {}
  // Filled with zeros. Use Create() for a shape that comes from outside.
  Array(DType dtype, std::vector<int64_t> shape);

  // Fails on a negative or overflowing shape, or when memory runs out.
  static absl::StatusOr<Array> Create(DType dtype, std::vector<int64_t> shape);
  // Copies `bytes`, and fails if their number does not fit the shape.
  static absl::StatusOr<Array> FromBytes(DType dtype,
                                         std::vector<int64_t> shape,
                                         std::string_view bytes);

  template <typename T>
  static Array Of(std::vector<int64_t> shape, const std::vector<T>& elements) {
    Array array(DTypeOf<T>(), std::move(shape));
    CHECK_EQ(array.size(), std::ssize(elements));
    std::ranges::copy(elements, array.mutable_elements<T>().begin());
    return array;
  }

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const { return size_; }

  std::string_view bytes() const;
  char* mutable_bytes();

  template <typename T>
  absl::Span<const T> elements() const {
    CHECK(dtype_ == DTypeOf<T>());
    return absl::MakeSpan(reinterpret_cast<const T*>(data_.get()), size_);
  }
  template <typename T>
  absl::Span<T> mutable_elements() {
    CHECK(dtype_ == DTypeOf<T>());
    return absl::MakeSpan(reinterpret_cast<T*>(mutable_bytes()), size_);
  }

  // The element at a row-major position.
  Literal At(int64_t position) const;

  // As in "float32[1, 3, 224, 224]".
  std::string TypeString() const;

  // Compares bits.
  bool operator==(const Array& other) const;

 private:
  Array(DType dtype, std::vector<int64_t> shape, int64_t size,
        std::shared_ptr<char> data);

  DType dtype_;
  std::vector<int64_t> shape_;
  int64_t size_;
  std::shared_ptr<char> data_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_ARRAY_H_
