#include "sdfg/sdfg.h"

#include <cstddef>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Erases the entries that are not `kept`, and returns each one's new id.
template <typename Id, typename Entry>
std::vector<Id> Compact(std::vector<Entry>& table,
                        const std::vector<bool>& kept) {
  std::vector<Entry> compact;
  std::vector<Id> new_ids;
  for (size_t i = 0; i < table.size(); ++i) {
    new_ids.push_back(static_cast<Id>(compact.size()));
    if (kept[i]) compact.push_back(std::move(table[i]));
  }
  table = std::move(compact);
  return new_ids;
}

template <typename Id>
size_t Position(Id id) {
  return static_cast<size_t>(id);
}

bool IsInput(Role role) { return role == Role::kInput || role == Role::kInOut; }

}  // namespace

ContainerId Sdfg::Add(Container container) {
  const std::string stem = container.name;
  while (!suffixes_.try_emplace(container.name, 0).second) {
    container.name = absl::StrCat(stem, "_", ++suffixes_[stem]);
  }
  containers_.push_back(std::move(container));
  return static_cast<ContainerId>(containers_.size() - 1);
}

ContainerId Sdfg::AddConstant(std::string name, Array array,
                              SourceLocation location) {
  Container container{.name = std::move(name),
                      .dtype = array.dtype(),
                      .shape = {array.shape().begin(), array.shape().end()},
                      .role = Role::kConstant,
                      .location = std::move(location)};
  container.constant = InsertConstant({std::move(array)});
  return Add(std::move(container));
}

std::vector<ContainerId> Sdfg::ContainerIds() const {
  std::vector<ContainerId> ids(containers_.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<ContainerId>(i);
  return ids;
}

std::vector<ContainerId> Sdfg::Inputs() const {
  std::vector<ContainerId> ids = ContainerIds();
  std::erase_if(ids,
                [&](ContainerId id) { return !IsInput((*this)[id].role); });
  return ids;
}

std::vector<ContainerId> Sdfg::Outputs() const {
  std::vector<ContainerId> ids = ContainerIds();
  std::erase_if(
      ids, [&](ContainerId id) { return (*this)[id].role != Role::kOutput; });
  return ids;
}

std::vector<ContainerId> Sdfg::Faults() const {
  std::vector<ContainerId> ids = ContainerIds();
  std::erase_if(
      ids, [&](ContainerId id) { return (*this)[id].role != Role::kFault; });
  return ids;
}

absl::Status Sdfg::Resolve(Value& value) const {
  const auto resolve_all = [&](std::string_view noun,
                               std::vector<Value>& values) -> absl::Status {
    for (size_t i = 0; i < values.size(); ++i) {
      RETURN_IF_ERROR(At(absl::StrCat(noun, " ", i), Resolve(values[i])));
    }
    return absl::OkStatus();
  };
  return std::visit(
      absl::Overload{
          [&](Value::List& list) {
            return resolve_all("element", list.elements);
          },
          [&](Value::Tuple& tuple) {
            return resolve_all("element", tuple.elements);
          },
          [&](Value::Dict& dict) -> absl::Status {
            if (dict.keys.size() != dict.values.size()) {
              return Invalid("a dict has ", dict.keys.size(), " keys, but ",
                             dict.values.size(), " values");
            }
            RETURN_IF_ERROR(resolve_all("key", dict.keys));
            return resolve_all("value", dict.values);
          },
          [&](SymInt& size) -> absl::Status {
            if (!size.AsConstant()) {
              return Invalid("the size ", size, " is unknown until run time");
            }
            value.content = *size.AsConstant();
            return absl::OkStatus();
          },
          [&](ContainerId& id) -> absl::Status {
            if (Position(id) >= containers_.size()) {
              return Invalid("the graph has no container ", Position(id));
            }
            if ((*this)[id].role != Role::kConstant) {
              return Invalid("the ", Name((*this)[id].role), " ",
                             (*this)[id].name, " is unknown until run time");
            }
            value.content = ArrayOf(id);
            return absl::OkStatus();
          },
          [](auto&) { return absl::OkStatus(); },
      },
      value.content);
}

absl::StatusOr<ConstantId> Sdfg::TryInsertConstant(Value value) {
  RETURN_IF_ERROR(At("not a constant", Resolve(value)));
  constants_.push_back(std::move(value));
  return static_cast<ConstantId>(constants_.size() - 1);
}

ConstantId Sdfg::InsertConstant(Value value) {
  const absl::StatusOr<ConstantId> id = TryInsertConstant(std::move(value));
  CHECK_OK(id);
  return *id;
}

const Array& Sdfg::ArrayOf(ContainerId id) const {
  return std::get<Array>((*this)[(*this)[id].constant.value()].content);
}

void Sdfg::RemoveUnusedContainers() {
  std::vector<bool> used;
  used.reserve(containers_.size());
  for (const Container& container : containers_) {
    used.push_back(IsInput(container.role) || container.role == Role::kOutput);
  }
  for (const Node& node : body) {
    for (const ContainerId id : ContainersOf(node)) used[Position(id)] = true;
  }

  // A constant that belongs to no container stays; a shared one stays with any.
  std::vector<bool> needed(constants_.size(), true);
  for (const bool keep : {false, true}) {
    for (size_t i = 0; i < containers_.size(); ++i) {
      if (used[i] == keep && containers_[i].constant) {
        needed[Position(*containers_[i].constant)] = keep;
      }
    }
  }

  const auto constant_ids = Compact<ConstantId>(constants_, needed);
  const auto container_ids = Compact<ContainerId>(containers_, used);
  suffixes_.clear();
  for (Container& container : containers_) {
    suffixes_[container.name] = 0;
    if (container.constant) {
      container.constant = constant_ids[Position(*container.constant)];
    }
  }
  for (Node& root : body) {
    EditEachMemlet(root, [&](Memlet& memlet, Access) {
      memlet.container = container_ids[Position(memlet.container)];
    });
    EditEachNode(root, [&](Node& node) {
      Map* map = node.As<Map>();
      if (map == nullptr) return;
      std::erase_if(map->locals,
                    [&](ContainerId id) { return !used[Position(id)]; });
      for (ContainerId& id : map->locals) id = container_ids[Position(id)];
    });
  }
}

bool Sdfg::operator==(const Sdfg& other) const {
  return name == other.name && symbols == other.symbols &&
         containers_ == other.containers_ && constants_ == other.constants_ &&
         body == other.body;
}

}  // namespace polyloom
