#include "frontends/torch/pt2/load_tensor.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "frontends/torch/aten/strides.h"
#include "sdfg/container.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// Copies a strided tensor to `target`, and returns the end of the copy.
char* Gather(const char* source, absl::Span<const int64_t> shape,
             absl::Span<const int64_t> strides, int64_t width, char* target) {
  if (shape.empty()) return std::copy_n(source, width, target);
  for (int64_t i = 0; i < shape.front(); ++i) {
    target = Gather(source + (i * strides.front() * width), shape.subspan(1),
                    strides.subspan(1), width, target);
  }
  return target;
}

absl::Span<char> BytesOf(Array& array) {
  return absl::MakeSpan(array.mutable_bytes(), array.bytes().size());
}

}  // namespace

absl::StatusOr<Array> LoadTensor(const Archive& archive,
                                 const std::string& entry,
                                 const TensorMeta& meta) {
  const auto shape = StaticShape(meta.shape);
  const auto strides = StaticShape(meta.strides);
  if (!shape || !strides) return Invalid("its sizes are not constant");
  const SymInt size = Product(meta.shape);
  if (size == 0 || !size.valid()) return Array::Create(meta.dtype, *shape);

  const std::string type = TypeString(meta.dtype, meta.shape);
  const int64_t width = ByteSize(meta.dtype);
  const SymInt span = Span(meta.shape, meta.strides);
  const std::optional<int64_t> first = meta.offset.AsConstant();
  const std::optional<int64_t> end = (meta.offset + span).AsConstant();
  ASSIGN_OR_RETURN(const int64_t stored, archive.Size(entry));
  if (!first || !end || *first < 0 || *end > stored / width ||
      std::ranges::any_of(*strides, [](int64_t step) { return step < 0; })) {
    return Invalid("a ", type, " with its strides does not fit ", "the ",
                   stored, " bytes of ", entry);
  }
  if ((size - span).Bounds().max > kTensorAllowance / width) {
    return Unsupported("a ", type, " is too large to broadcast from ", stored,
                       " bytes");
  }
  ASSIGN_OR_RETURN(Array array, Array::Create(meta.dtype, *shape));
  if (IsContiguous(meta)) {
    RETURN_IF_ERROR(archive.Read(entry, *first * width, BytesOf(array)));
  } else {
    ASSIGN_OR_RETURN(Array storage, Array::Create(meta.dtype, {*end - *first}));
    RETURN_IF_ERROR(archive.Read(entry, *first * width, BytesOf(storage)));
    Gather(storage.bytes().data(), *shape, *strides, width,
           array.mutable_bytes());
  }
  // FromBytes() turns any byte into 0 or 1.
  if (meta.dtype != DType::kBool) return array;
  return Array::FromBytes(meta.dtype, *shape, array.bytes());
}

}  // namespace polyloom::torch
