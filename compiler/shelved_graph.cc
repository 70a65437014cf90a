#include "compiler/shelved_graph.h"

#include <cstddef>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

Sdfg WithConstants(const Sdfg& sdfg, std::vector<Value> constants) {
  Sdfg copy;
  copy.name = sdfg.name;
  copy.symbols = sdfg.symbols;
  copy.body = sdfg.body;
  for (Value& constant : constants) copy.InsertConstant(std::move(constant));
  for (const Container& container : sdfg.containers()) copy.Add(container);
  return copy;
}

}  // namespace

absl::StatusOr<ShelvedGraph> ShelvedGraph::Of(const Sdfg& sdfg) {
  ShelvedGraph shelved;
  std::vector<Value> constants = sdfg.constants();
  std::vector<std::string_view> pieces;
  for (size_t i = 0; i < constants.size(); ++i) {
    const auto* array = std::get_if<Array>(&sdfg.constants()[i].content);
    if (array == nullptr) continue;
    pieces.push_back(array->bytes());
    shelved.stored_.push_back(
        {i, array->dtype(), array->shape(), array->bytes().size()});
    constants[i].content = Array();
  }
  shelved.outline_ = WithConstants(sdfg, std::move(constants));
  ASSIGN_OR_RETURN(shelved.file_,
                   At("cannot hold the weights", MappedFile::Of(pieces)));
  RETURN_IF_ERROR(shelved.file_->TakeFile().status());  // Which closes it.
  return shelved;
}

absl::StatusOr<Sdfg> ShelvedGraph::Restore() const {
  std::vector<Value> constants = outline_.constants();
  std::string_view rest = file_->bytes();
  for (const auto& [constant, dtype, shape, bytes] : stored_) {
    ThrowIfCancelled();
    ASSIGN_OR_RETURN(constants[constant].content,
                     Array::FromBytes(dtype, shape, rest.substr(0, bytes)));
    rest.remove_prefix(bytes);
    file_->Evict();
  }
  return WithConstants(outline_, std::move(constants));
}

}  // namespace polyloom
