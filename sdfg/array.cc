#include "sdfg/array.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kLarge = 1 << 20;

std::string Describe(DType dtype, const std::vector<int64_t>& shape) {
  return absl::StrCat(Name(dtype), "[", absl::StrJoin(shape, ", "), "]");
}

absl::StatusOr<int64_t> CountBytes(DType dtype,
                                   const std::vector<int64_t>& shape) {
  int64_t bytes = ByteSize(dtype);
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
      return Invalid("no tensor can be a ", Describe(dtype, shape));
    }
  }
  return bytes;
}

// Zeros, or null. A large block takes no memory until it is written, and goes
// straight back to the system, which a block from malloc() need not.
std::shared_ptr<char> Allocate(size_t bytes) {
  if (bytes >= kLarge) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    madvise(start, bytes, MADV_HUGEPAGE);  // Only a hint.
    return {static_cast<char*>(start), [bytes](char* x) { munmap(x, bytes); }};
  }
  size_t space = bytes + kAlignment;
  void* start = std::calloc(space, 1);
  if (start == nullptr) return nullptr;
  const std::shared_ptr<void> owner(start, std::free);
  return {owner,
          static_cast<char*>(std::align(kAlignment, bytes, start, space))};
}

}  // namespace

Array::Array(DType dtype, std::vector<int64_t> shape, int64_t size,
             std::shared_ptr<char> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(size),
      data_(std::move(data)) {}

Array::Array(DType dtype, std::vector<int64_t> shape)
    : Array(Create(dtype, std::move(shape)).value()) {}

absl::StatusOr<Array> Array::Create(DType dtype, std::vector<int64_t> shape) {
  ASSIGN_OR_RETURN(const int64_t bytes, CountBytes(dtype, shape));
  std::shared_ptr<char> data = Allocate(bytes);
  if (data == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("no memory for a ", Describe(dtype, shape)));
  }
  return Array(dtype, std::move(shape), bytes / ByteSize(dtype),
               std::move(data));
}

absl::StatusOr<Array> Array::FromBytes(DType dtype, std::vector<int64_t> shape,
                                       std::string_view bytes) {
  ASSIGN_OR_RETURN(const int64_t expected, CountBytes(dtype, shape));
  if (expected != std::ssize(bytes)) {
    return Invalid("a ", Describe(dtype, shape), " takes ", expected,
                   " bytes, but there are ", bytes.size());
  }
  ASSIGN_OR_RETURN(Array array, Create(dtype, std::move(shape)));
  if (dtype == DType::kBool) {
    std::ranges::transform(bytes, array.mutable_bytes(),
                           [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, array.mutable_bytes());
  }
  return array;
}

std::string_view Array::bytes() const {
  return {data_.get(), static_cast<size_t>(size_ * ByteSize(dtype_))};
}

char* Array::mutable_bytes() {
  if (data_.use_count() > 1) *this = FromBytes(dtype_, shape_, bytes()).value();
  return data_.get();
}

Literal Array::At(int64_t position) const {
  CHECK(position >= 0 && position < size_);
  return Dispatch(dtype_, [&]<typename T>(T) {
    const T value = elements<T>()[position];
    if constexpr (FloatType<T>) {
      return Literal::Float(dtype_, static_cast<double>(value));
    } else {
      return Literal::Int(dtype_, static_cast<int64_t>(value));
    }
  });
}

std::string Array::TypeString() const { return Describe(dtype_, shape_); }

bool Array::operator==(const Array& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ &&
         (data_ == other.data_ || bytes() == other.bytes());
}

}  // namespace polyloom
