#include "codegen/library/weights.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/prelude.h"
#include "codegen/library/digest.h"
#include "codegen/library/runtime/checksum.h"
#include "codegen/library/side_files.h"
#include "nlohmann/json.hpp"
#include "sdfg/traverse.h"

namespace polyloom::library {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kAlignment = 64;
// The header follows its length, a little-endian uint64.
constexpr int64_t kLengthBytes = 8;

std::string FormatName(DType dtype) {
  if (dtype == DType::kBfloat16) return "BF16";
  return absl::AsciiStrToUpper(c::Type{dtype}.Suffix());
}

}  // namespace

WeightsFile::WeightsFile(const Sdfg& sdfg) {
  Json header = {{"__metadata__", nullptr}};
  std::string digests;
  const auto append = [&](std::string_view name, const Array& array) {
    const int64_t end = data_size_ + std::ssize(array.bytes());
    // The number keeps users' names apart from ours, and so makes a search of
    // all earlier keys needless.
    header.get_ref<Json::object_t&>().emplace_back(
        absl::StrCat(tensors_.size(), ":", absl::CEscape(name)),
        Json{{"dtype", FormatName(array.dtype())},
             {"shape", array.shape()},
             {"data_offsets", {data_size_, end}}});
    digests += Digest(array.bytes());
    tensors_.push_back(array);
    data_size_ = end;
  };
  absl::flat_hash_set<ContainerId> zeros;
  for (const ContainerId id : sdfg.Inputs()) {
    if (sdfg[id].constant && sdfg.ArrayOf(id).bytes().find_first_not_of('\0') ==
                                 std::string_view::npos) {
      zeros.insert(id);
    }
  }
  const auto store = [&](ContainerId id) {
    if (!sdfg[id].constant || Holds(id) || zeros.contains(id)) return;
    // The format allows no gaps, so they are tensors too.
    const int64_t gap = RoundUp(data_size_, kAlignment) - data_size_;
    if (gap > 0) append("padding", Array(DType::kUint8, {gap}));
    offsets_[id] = data_size_;
    append(sdfg[id].name, sdfg.ArrayOf(id));
  };
  for (const ContainerId id : sdfg.Inputs()) store(id);
  for (const Node& node : sdfg.body) {
    for (const ContainerId id : ContainersOf(node)) store(id);
  }
  const std::string digest = Digest(header.dump() + digests);
  header["__metadata__"] = {{kWeightsMark, digest}};

  std::string text = header.dump();
  const int64_t length =
      RoundUp(kLengthBytes + std::ssize(text), kAlignment) - kLengthBytes;
  text.resize(length, ' ');
  header_.assign(reinterpret_cast<const char*>(&length), kLengthBytes);
  header_ += text;
}

std::vector<std::string_view> WeightsFile::Pieces() const {
  std::vector<std::string_view> pieces = {header_};
  for (const Array& tensor : tensors_) pieces.push_back(tensor.bytes());
  return pieces;
}

uint64_t WeightsFile::Checksum() const {
  uint64_t sum = 0;
  // The pieces that are not aligned are gaps, which hold zeros.
  for (int64_t offset = 0; const std::string_view piece : Pieces()) {
    sum += pl_checksum(piece.data(), std::ssize(piece), offset);
    offset += std::ssize(piece);
  }
  return sum;
}

std::string_view WeightsFile::Signature() const {
  return std::string_view(header_).substr(0, header_.find('}', kLengthBytes));
}

}  // namespace polyloom::library
