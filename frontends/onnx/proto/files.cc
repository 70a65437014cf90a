#include "frontends/onnx/proto/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <ios>
#include <limits>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/types/span.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestMessage = std::numeric_limits<int32_t>::max();
constexpr int64_t kLargestLfsPointer = 1024;
// Tensors may share their data, but a small file must not fill the memory.
constexpr int64_t kMostReadings = 32;

absl::Status ReadPart(const fs::path& path, int64_t offset,
                      absl::Span<char> bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return Invalid(std::generic_category().message(errno));
  if (!file.seekg(offset).read(bytes.data(), std::ssize(bytes))) {
    return Invalid("the file cannot be read");
  }
  return absl::OkStatus();
}

// Fails unless `path` is a regular file that has its real contents.
absl::StatusOr<int64_t> SizeOf(const fs::path& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) return Invalid(error.message());
  if (size > kLargestLfsPointer) return size;
  std::string text(size, '\0');
  RETURN_IF_ERROR(ReadPart(path, 0, absl::MakeSpan(text)));
  if (absl::StrContains(text, "git-lfs.github.com/spec") &&
      absl::StrContains(text, "oid sha256:")) {
    return Invalid(
        "this is a Git LFS pointer; fetch the file with git lfs pull");
  }
  return size;
}

bool LeadsOutside(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() ||
         *relative.lexically_normal().begin() == "..";
}

// A download cache or a build's sandbox makes links of both the model and its
// data, so the folder that the model really lies in counts too.
absl::StatusOr<fs::path> Locate(const fs::path& model,
                                const fs::path& location) {
  if (model.empty()) return Invalid("a model without a file has no folder");
  if (LeadsOutside(location)) {
    return Invalid("it does not lie within the model's folder");
  }
  std::error_code error;
  const fs::path folder = fs::absolute(model, error).parent_path();
  fs::path real = fs::canonical(folder / location, error);
  if (error) return Invalid(error.message());
  if (LeadsOutside(real.lexically_relative(fs::canonical(folder, error))) &&
      LeadsOutside(
          real.lexically_relative(fs::canonical(model, error).parent_path()))) {
    return Invalid("it is a link that leads out of the model's folder");
  }
  return real;
}

absl::StatusOr<int64_t> Number(const ByName<std::string>& entries,
                               std::string_view key, int64_t absent) {
  const auto found = entries.find(key);
  if (found == entries.end()) return absent;
  int64_t number = 0;
  if (!absl::SimpleAtoi(found->second, &number) || number < 0) {
    return Invalid("the ", key, " ", Quoted(found->second), " is not valid");
  }
  return number;
}

absl::Status Fill(const fs::path& model, const fs::path& location,
                  const ByName<std::string>& entries, ByName<int64_t>& taken,
                  Array& array) {
  const int64_t needed = std::ssize(array.bytes());
  ASSIGN_OR_RETURN(const int64_t offset, Number(entries, "offset", 0));
  ASSIGN_OR_RETURN(const int64_t length, Number(entries, "length", needed));
  if (length != needed) {
    return Invalid("a ", array.TypeString(), " takes ", needed,
                   " bytes, but the length is ", length);
  }
  ASSIGN_OR_RETURN(const fs::path path, Locate(model, location));
  ASSIGN_OR_RETURN(const int64_t size, SizeOf(path));
  if (offset > size - length) {
    return Invalid("the file has ", size, " bytes, too few for ", length,
                   " at offset ", offset);
  }
  int64_t& total = taken[path.string()];
  total += length;
  if (total / kMostReadings > size) {
    return Invalid("the tensors take more than ", kMostReadings,
                   " times the file's ", size, " bytes from it");
  }
  const absl::Span<char> bytes(array.mutable_bytes(), length);
  RETURN_IF_ERROR(ReadPart(path, offset, bytes));
  if (array.dtype() == DType::kBool) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Array> ReadModelFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const int64_t size, SizeOf(path));
  if (size > kLargestMessage) {
    return Invalid("no ONNX file can exceed 2 GiB; save the weights as ",
                   "external data");
  }
  ASSIGN_OR_RETURN(Array bytes, Array::Create(DType::kUint8, {size}));
  RETURN_IF_ERROR(
      ReadPart(path, 0, absl::MakeSpan(bytes.mutable_bytes(), size)));
  return bytes;
}

absl::Status ReadExternalData(const fs::path& model,
                              const ByName<std::string>& entries,
                              ByName<int64_t>& taken, Array& array) {
  const auto found = entries.find("location");
  if (found == entries.end()) return Invalid("its data has no location");
  // Windows writes backslashes.
  std::string location = found->second;
  std::ranges::replace(location, '\\', '/');
  return At("external data " + Quoted(found->second),
            Fill(model, location, entries, taken, array));
}

}  // namespace polyloom::onnx
