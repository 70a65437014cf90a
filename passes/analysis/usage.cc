#include "passes/analysis/usage.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/base/no_destructor.h"
#include "sdfg/traverse.h"

namespace polyloom {

Usage::Usage(const Sdfg& sdfg) {
  for (size_t i = 0; i < sdfg.body.size(); ++i) Add(sdfg.body[i], i);
}

const Usage::Users& Usage::Of(ContainerId id) const {
  static const absl::NoDestructor<Users> kNobody;
  const auto found = users_.find(id);
  return found == users_.end() ? *kNobody : found->second;
}

bool Usage::CanDelay(const Node& node, size_t from, size_t to) const {
  return std::ranges::all_of(
      ContainersOf(node, Access::kRead), [&](ContainerId input) {
        const auto next_write = Writers(input).upper_bound(from);
        return next_write == Writers(input).end() || *next_write > to;
      });
}

void Usage::Add(const Node& node, size_t position) {
  ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
    Users& users = users_[memlet.container];
    (access == Access::kRead ? users.readers : users.writers).insert(position);
  });
}

void Usage::Remove(const Node& node, size_t position) {
  for (const ContainerId id : ContainersOf(node)) {
    users_[id].readers.erase(position);
    users_[id].writers.erase(position);
  }
}

void BodyEdits::InsertBefore(size_t position, Node node) {
  inserted_[position].push_back(std::move(node));
}

void BodyEdits::Replace(size_t position, Body nodes) {
  std::ranges::move(nodes, std::back_inserter(inserted_[position]));
  Erase(position);
}

void BodyEdits::Apply() && {
  Body body;
  for (size_t i = 0; i < sdfg_.body.size(); ++i) {
    std::ranges::move(inserted_[i], std::back_inserter(body));
    if (!erased_[i]) body.push_back(std::move(sdfg_.body[i]));
  }
  sdfg_.body = std::move(body);
  sdfg_.RemoveUnusedContainers();
}

}  // namespace polyloom
