#include "frontends/torch/aten/heap.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontends/torch/aten/strides.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

absl::Status MaybeChanged() {
  return Unsupported(
      "a tensor is changed in place, and it is not known whether another "
      "shares its memory; change a clone() of it");
}

}  // namespace

Tensor Heap::Read(Builder& builder, const Handle& tensor) {
  Storage& storage = StorageOf(tensor);
  if (storage.is_stale) return MaybeChanged();
  ++storage.reads;
  strides_.Read(tensor.name);
  View view = tensors_.at(tensor.name).view;
  view.memlet.container = storage.current;
  return builder.Read(view);
}

const TensorMeta& Heap::MetaOf(const Handle& tensor) const {
  return tensors_.at(tensor.name).meta;
}

bool Heap::KnowsStrides(const Handle& tensor) const {
  return tensors_.at(tensor.name).knows_strides;
}

Handle Heap::Allocate(const Tensor& whole, std::optional<TensorMeta> meta) {
  const ContainerId container = whole.AsView().value().memlet.container;
  storages_.push_back({.first = container,
                       .current = container,
                       .group = storages_.size(),
                       .is_row_major = meta && IsContiguous(*meta)});
  Handle handle = Add(storages_.size() - 1, whole, std::move(meta));
  strides_.AddBase(handle.name,
                   whole.builder().sdfg()[container].role != Role::kTemporary);
  return handle;
}

Handle Heap::Alias(const Handle& base, const Tensor& view,
                   std::optional<TensorMeta> meta) {
  Handle handle = Add(tensors_.at(base.name).storage, view, std::move(meta));
  strides_.AddView(handle.name, base.name);
  return handle;
}

Handle Heap::Add(size_t storage, const Tensor& view,
                 std::optional<TensorMeta> meta) {
  const bool knows_strides = meta || storages_[storage].is_row_major;
  Handle handle{absl::StrCat(tensors_.size())};
  tensors_[handle.name] = {storage, view.AsView().value(),
                           meta ? *std::move(meta) : RowMajorMeta(view),
                           knows_strides};
  return handle;
}

Heap::Storage& Heap::StorageOf(const Handle& tensor) {
  return storages_[tensors_.at(tensor.name).storage];
}

absl::Status Heap::Rebind(const Sdfg& sdfg, const Handle& tensor,
                          const Handle& view) {
  if (sdfg[StorageOf(tensor).first].role != Role::kTemporary) {
    return Unsupported("the shape of an input or a weight cannot change");
  }
  tensors_.at(tensor.name) = tensors_.at(view.name);
  strides_.AddView(tensor.name, view.name);
  return absl::OkStatus();
}

void Heap::MayShare(const Handle& a, const Handle& b) {
  const size_t kept = StorageOf(a).group;
  const size_t merged = StorageOf(b).group;
  for (Storage& storage : storages_) {
    if (storage.group == merged) storage.group = kept;
  }
  strides_.MayShare(a.name, b.name);
}

bool Heap::HasContiguousView(ContainerId argument) const {
  return std::ranges::any_of(tensors_, [&](const auto& named) {
    const Entry& entry = named.second;
    return storages_[entry.storage].first == argument &&
           (IsContiguous(entry.meta) || IsChannelsLast(entry.meta));
  });
}

absl::Status Heap::InvalidateGroup(const Sdfg& sdfg, const Storage& written) {
  for (Storage& other : storages_) {
    if (other.group != written.group || &other == &written) continue;
    if (sdfg[other.first].role != Role::kTemporary) return MaybeChanged();
    other.is_stale = true;
  }
  return absl::OkStatus();
}

absl::Status Heap::Write(Builder& builder, const Handle& tensor,
                         const Tensor& value) {
  RETURN_IF_ERROR(value.status());
  const Tensor target = Read(builder, tensor);
  RETURN_IF_ERROR(target.status());
  if (MayOverlap(MetaOf(tensor))) {
    return Unsupported("it writes to a tensor whose elements overlap");
  }
  Storage& storage = StorageOf(tensor);
  RETURN_IF_ERROR(InvalidateGroup(builder.sdfg(), storage));
  ++storage.writes;
  strides_.Write(tensor.name);
  const Tensor old = builder.Read(storage.current);
  if (target.AsView() == old.AsView() && value.shape() == old.shape()) {
    storage.current = value.AsView().value().memlet.container;
    return absl::OkStatus();
  }
  if (Product(value.shape()) == Product(old.shape())) {
    const Tensor next = builder.Temporary(old.dtype(), old.shape());
    RETURN_IF_ERROR(next.status());
    storage.current = next.AsView().value().memlet.container;
  }
  return builder.Assign(Read(builder, tensor), value);
}

absl::Status Heap::Restore(Builder& builder, const Heap& earlier) {
  for (size_t i = 0; i < storages_.size(); ++i) {
    Storage& storage = storages_[i];
    const bool is_new = i >= earlier.storages_.size();
    const ContainerId home =
        is_new ? storage.first : earlier.storages_[i].current;
    if (storage.current == home ||
        (is_new && builder.sdfg()[home].role == Role::kTemporary)) {
      continue;
    }
    builder.set_location(builder.sdfg()[storage.current].location);
    RETURN_IF_ERROR(
        builder.Assign(builder.Read(home), builder.Read(storage.current)));
    storage.current = home;
  }
  return absl::OkStatus();
}

absl::Status Heap::CheckRepeatable(const Sdfg& sdfg, const Heap& earlier) {
  strides_.RepeatReads(earlier.strides_);
  const std::vector<Storage>& before = earlier.storages_;
  for (size_t i = 0; i < before.size(); ++i) {
    if (storages_[i].writes == before[i].writes) continue;
    RETURN_IF_ERROR(InvalidateGroup(sdfg, storages_[i]));
  }
  for (size_t i = 0; i < before.size(); ++i) {
    if (storages_[i].is_stale && storages_[i].reads != before[i].reads) {
      return MaybeChanged();
    }
  }
  return absl::OkStatus();
}

bool Heap::WasWrittenSince(const Heap& earlier) const {
  for (size_t i = 0; i < storages_.size(); ++i) {
    const bool is_new = i >= earlier.storages_.size();
    if (storages_[i].writes != (is_new ? 0 : earlier.storages_[i].writes)) {
      return true;
    }
  }
  return false;
}

std::vector<ContainerId> Heap::ChangedArguments(const Sdfg& sdfg) const {
  std::vector<ContainerId> changed;
  for (const Storage& storage : storages_) {
    if (storage.writes > 0 && sdfg[storage.first].role != Role::kTemporary) {
      changed.push_back(storage.first);
    }
  }
  return changed;
}

}  // namespace polyloom::torch
