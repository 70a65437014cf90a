#include "codegen/c/function.h"

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "codegen/c/escape.h"

namespace polyloom::c {

std::string Function::NameOf(ContainerId id) {
  const auto [entry, is_new] = container_names_.try_emplace(id);
  if (is_new) {
    entry->second = NewName(sdfg_[id].name);
    if (sdfg_[id].role != Role::kLocal) free_containers_.push_back(id);
  }
  return entry->second;
}

std::string Function::NameOf(const Symbol& symbol) {
  const auto found = symbol_names_.find(symbol.name);
  if (found != symbol_names_.end()) return found->second;
  free_symbols_.push_back(symbol);
  return DeclareIterator(symbol, symbol.range);
}

// No iterator hides another symbol in a valid graph, so loops that follow each
// other can share a name.
std::string Function::DeclareIterator(const Symbol& iterator, Interval held) {
  is_narrow_[iterator.name] = FitsNarrow(held);
  const auto [entry, is_new] = symbol_names_.try_emplace(iterator.name);
  if (is_new) entry->second = NewName(iterator.name);
  return entry->second;
}

bool Function::IsNarrow(const Symbol& symbol) const {
  const auto found = is_narrow_.find(symbol.name);
  return found != is_narrow_.end() ? found->second : FitsNarrow(symbol.range);
}

bool Function::FitsNarrow(Interval values) const {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  return prelude_.is_cuda() && Interval{-kMost, kMost}.Contains(values);
}

std::string Function::NewTemporary() {
  return NewName(absl::StrCat("t", temporaries_++));
}

std::string Function::NewName(std::string_view wish) {
  const std::string stem =
      options_.anonymous ? absl::StrCat("v", taken_.size()) : Identifier(wish);
  std::string name = stem;
  for (int suffix = 2; !taken_.insert(name).second; ++suffix) {
    name = absl::StrCat(stem, "_", suffix);
  }
  return name;
}

}  // namespace polyloom::c
