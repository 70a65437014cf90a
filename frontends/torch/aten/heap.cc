#include "frontends/torch/aten/heap.h"

#include <string>

#include "sdfg/support/status.h"

namespace polyloom::torch {

Tensor Heap::Read(const std::string& name) const {
  auto [storage, view] = tensors_.at(name);
  view.memlet.container = storages_[storage].current;
  return builder_.Read(view);
}

void Heap::Allocate(const std::string& name, const Tensor& whole) {
  const View view = whole.AsView().value();
  tensors_.insert_or_assign(name, Entry{storages_.size(), view});
  storages_.push_back({view.memlet.container, view.memlet.container});
}

void Heap::Alias(const std::string& name, const std::string& base,
                 const Tensor& view) {
  tensors_.insert_or_assign(
      name, Entry{tensors_.at(base).storage, view.AsView().value()});
}

absl::Status Heap::Write(const std::string& name, const Tensor& value) {
  Storage& storage = storages_[tensors_.at(name).storage];
  if (const Container& first = builder_.sdfg()[storage.first];
      first.role == Role::kConstant) {
    return Unsupported("changing a buffer or parameter, here ", first.name,
                       ", is not supported; was model.eval() called?");
  }
  const Tensor old = builder_.Read(storage.current);
  if (Read(name).AsView() == old.AsView()) {
    storage.current = value.AsView().value().memlet.container;
    return absl::OkStatus();
  }
  const bool covers = Product(value.shape()) == Product(old.shape());
  const Tensor next = covers ? builder_.Temporary(old.dtype(), old.shape())
                             : builder_.Materialize(old);
  RETURN_IF_ERROR(next.status());
  storage.current = next.AsView().value().memlet.container;
  return builder_.Assign(Read(name), value);
}

absl::Status Heap::WriteBackInputs() {
  for (const auto& [first, current] : storages_) {
    Role& role = builder_.sdfg()[first].role;
    if (role != Role::kInput || current == first) continue;
    role = Role::kInOut;
    builder_.set_location(builder_.sdfg()[current].location);
    RETURN_IF_ERROR(
        builder_.Assign(builder_.Read(first), builder_.Read(current)));
  }
  return absl::OkStatus();
}

}  // namespace polyloom::torch
