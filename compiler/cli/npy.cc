#include "compiler/cli/npy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sdfg/support/status.h"
#include "sdfg/symbolic/interval.h"
#include "zip.h"

namespace polyloom {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int kLatestVersion = 3;
constexpr size_t kMostDimensions = 64;  // As in NumPy.

// NumPy's code without the byte order, as in "f4". It has no bfloat16, and
// saves that of extensions as two raw bytes.
std::string CodeOf(DType dtype) {
  if (dtype == DType::kBfloat16) return "V2";
  return absl::StrCat(Name(dtype).substr(0, 1), ByteSize(dtype));
}

// What stands between `open` and one of `closers` as the value of `key` in
// `header`, a Python dictionary.
std::optional<std::string_view> Field(std::string_view header,
                                      std::string_view key,
                                      std::string_view open,
                                      std::string_view closers) {
  const std::string quoted = absl::StrCat("'", key, "':");
  const size_t place = header.find(quoted);
  if (place == std::string_view::npos) return std::nullopt;
  header = absl::StripAsciiWhitespace(header.substr(place + quoted.size()));
  if (!absl::ConsumePrefix(&header, open)) return std::nullopt;
  return header.substr(0, header.find_first_of(closers));
}

absl::StatusOr<DType> ParseDType(std::string_view code) {
  for (int i = 0; i < kDTypeCount && !code.empty(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (code.substr(1) == CodeOf(dtype)) return dtype;
  }
  return Unsupported("the element type '", absl::CEscape(code),
                     "' is not supported");
}

Array FromFortranOrder(const Array& source) {
  Array result(source.dtype(), source.shape());
  const int64_t bytes = ByteSize(source.dtype());
  char* elements = result.mutable_bytes();
  for (int64_t from = 0; from < source.size(); ++from) {
    int64_t to = 0;
    for (int64_t rest = from; const int64_t size : source.shape()) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(elements + to * bytes, &source.bytes()[from * bytes], bytes);
  }
  return result;
}

}  // namespace

absl::StatusOr<Array> ParseNpy(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) return Invalid("not a .npy file");
  // Two bytes of version, then the length of the header.
  const size_t start = bytes.starts_with('\1') ? 4 : 6;
  uint32_t length = 0;
  if (bytes.size() >= start) std::memcpy(&length, bytes.data() + 2, start - 2);
  if (bytes.size() < start + length) return Invalid("the file is truncated");
  if (const int version = static_cast<uint8_t>(bytes[0]);
      version > kLatestVersion) {
    return Unsupported("has version ", version,
                       " of NumPy's format; this Polyloom reads up to ",
                       kLatestVersion);
  }
  const std::string_view header = bytes.substr(start, length);
  const std::string_view data = bytes.substr(start + length);

  const auto code = Field(header, "descr", "'", "'");
  const auto fortran = Field(header, "fortran_order", "", ",}");
  const auto sizes = Field(header, "shape", "(", ")");
  if (!code || !sizes || (fortran != "True" && fortran != "False")) {
    return Invalid("the header does not describe a plain array");
  }
  ASSIGN_OR_RETURN(const DType dtype, ParseDType(*code));
  std::vector<int64_t> shape;
  for (const auto size : absl::StrSplit(*sizes, ',', absl::SkipWhitespace())) {
    if (shape.size() == kMostDimensions) {
      return Invalid("the shape has more than ", kMostDimensions,
                     " dimensions");
    }
    if (!absl::SimpleAtoi(size, &shape.emplace_back())) {
      return Invalid("the header's shape is damaged");
    }
  }
  ASSIGN_OR_RETURN(Array array,
                   At("the file is truncated or damaged",
                      Array::FromBytes(dtype, std::move(shape), data)));
  if (code->starts_with('>')) {
    char* element = array.mutable_bytes();
    for (int64_t i = 0; i < array.size(); ++i, element += ByteSize(dtype)) {
      std::reverse(element, element + ByteSize(dtype));
    }
  }
  return fortran == "True" ? FromFortranOrder(array) : array;
}

std::string ToNpy(const Array& array) {
  std::string header = absl::StrCat("{'descr': '<", CodeOf(array.dtype()),
                                    "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : array.shape()) absl::StrAppend(&header, size, ", ");
  header += "), }";
  // Version 2.0, whose 12 leading bytes end in a 32-bit length.
  const auto length =
      static_cast<uint32_t>(RoundUp(12 + std::ssize(header) + 1, 64) - 12);
  header.resize(length - 1, ' ');
  return absl::StrCat(
      kMagic, std::string_view("\2\0", 2),
      std::string_view(reinterpret_cast<const char*>(&length), sizeof length),
      header, "\n", array.bytes());
}

absl::StatusOr<std::string> ToNpz(absl::Span<const NamedArray> arrays) {
  // libzip writes nothing at all for an archive without members.
  if (arrays.empty()) return std::string("PK\5\6").append(18, '\0');
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> buffer(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_t* archive = zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) return absl::InternalError("cannot start an archive");
  zip_source_keep(buffer.get());
  const auto failure = [&] {
    const absl::Status status = absl::InternalError(zip_strerror(archive));
    zip_discard(archive);
    return status;
  };

  // They are read when the archive is closed.
  std::vector<std::string> members;
  members.reserve(arrays.size());
  for (const auto& [name, array] : arrays) {
    const std::string& npy = members.emplace_back(ToNpy(array));
    zip_source_t* source =
        zip_source_buffer(archive, npy.data(), npy.size(), 0);
    const zip_int64_t index =
        zip_file_add(archive, (name + ".npy").c_str(), source, 0);
    if (index < 0) {
      zip_source_free(source);
      return failure();
    }
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) return failure();

  zip_stat_t stat;
  if (zip_source_stat(buffer.get(), &stat) == 0 &&
      zip_source_open(buffer.get()) == 0) {
    std::string npz(stat.size, '\0');
    if (zip_source_read(buffer.get(), npz.data(), npz.size()) ==
        std::ssize(npz)) {
      return npz;
    }
  }
  return absl::InternalError("cannot read the archive back");
}

}  // namespace polyloom
