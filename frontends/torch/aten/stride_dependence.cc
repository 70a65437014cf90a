#include "frontends/torch/aten/stride_dependence.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace polyloom::torch {

size_t StrideDependence::Bit(size_t input) {
  return std::min(input, Inputs().size() - 1);
}

StrideDependence::Group& StrideDependence::GroupOf(const std::string& tensor) {
  return groups_[tensors_.at(tensor).group];
}

StrideDependence::Inputs StrideDependence::DecidersOf(size_t family) const {
  Inputs deciders;
  for (const Group& group : groups_) {
    if (group.family == family) deciders |= group.deciders;
  }
  return deciders;
}

void StrideDependence::AddBase(const std::string& tensor, bool is_callers) {
  tensors_[tensor] = {.group = groups_.size(), .sources = ~Inputs()};
  groups_.push_back({.family = groups_.size(), .is_callers = is_callers});
}

void StrideDependence::AddView(const std::string& view,
                               const std::string& base) {
  tensors_[view] = tensors_.at(base);
}

void StrideDependence::MarkInput(const std::string& tensor, size_t position) {
  tensors_.at(tensor).sources = Inputs().set(Bit(position));
}

void StrideDependence::Derive(const std::string& tensor,
                              const std::vector<std::string>& operands) {
  Inputs sources;
  for (const std::string& x : operands) sources |= tensors_.at(x).sources;
  tensors_.at(tensor).sources = sources;
}

void StrideDependence::MayCopy(const std::string& result,
                               const std::string& base) {
  const Group group = {.family = GroupOf(base).family,
                       .deciders = tensors_.at(base).sources};
  tensors_.at(result).group = groups_.size();
  groups_.push_back(group);
}

void StrideDependence::MayShare(const std::string& a, const std::string& b) {
  const size_t kept = GroupOf(a).family;
  const size_t merged = GroupOf(b).family;
  for (Group& group : groups_) {
    if (group.family == merged) group.family = kept;
  }
}

void StrideDependence::Read(const std::string& tensor) {
  Group& group = GroupOf(tensor);
  ++group.reads;
  observed_ |= group.uncertain;
}

void StrideDependence::Write(const std::string& tensor) {
  const Group& written = GroupOf(tensor);
  const Inputs deciders = DecidersOf(written.family);
  suspected_ |= deciders;
  for (Group& other : groups_) {
    if (other.family != written.family || &other == &written) continue;
    (other.is_callers ? observed_ : other.uncertain) |= deciders;
  }
}

void StrideDependence::WriteUntracked(const std::string& tensor) {
  observed_ |= DecidersOf(GroupOf(tensor).family);
}

void StrideDependence::Observe(const std::string& tensor) {
  observed_ |= tensors_.at(tensor).sources;
}

void StrideDependence::RepeatReads(const StrideDependence& earlier) {
  for (size_t i = 0; i < groups_.size(); ++i) {
    const bool is_new = i >= earlier.groups_.size();
    if (groups_[i].reads != (is_new ? 0 : earlier.groups_[i].reads)) {
      observed_ |= groups_[i].uncertain;
    }
  }
}

bool StrideDependence::DependsOn(size_t input) const {
  return observed_[Bit(input)];
}

bool StrideDependence::MayDependOn(size_t input) const {
  return DependsOn(input) || suspected_[Bit(input)];
}

}  // namespace polyloom::torch
