#ifndef POLYLOOM_PASSES_APPEND_H_
#define POLYLOOM_PASSES_APPEND_H_

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <vector>

namespace polyloom {

template <typename T>
void Append(std::vector<T>& to, std::type_identity_t<std::vector<T>> more) {
  std::ranges::move(more, std::back_inserter(to));
}

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_APPEND_H_
