#ifndef POLYLOOM_PASSES_APPEND_H_
#define POLYLOOM_PASSES_APPEND_H_

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <vector>

namespace polyloom {

template <typename T>
void Append(std::vector<T>& to, std::type_identity_t<std::vector<T>> more) {
  std::ranges::move(more, std::back_inserter(to));
}

// Appends `wanted` unless it is there.
template <typename T>
size_t PositionAfterAdding(std::vector<T>& all, const T& wanted) {
  const size_t position = std::ranges::find(all, wanted) - all.begin();
  if (position == all.size()) all.push_back(wanted);
  return position;
}

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_APPEND_H_
