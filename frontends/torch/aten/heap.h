#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_HEAP_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_HEAP_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::torch {

// PyTorch's mutable tensors, on top of containers that are written once.
//
// A tensor is a view of a storage, and a storage lives in a container. A write
// moves the storage to a new container, which all of its views then read.
class Heap {
 public:
  explicit Heap(Builder& builder) : builder_(builder) {}

  bool Has(const std::string& name) const { return tensors_.contains(name); }
  // The elements that a tensor has now.
  Tensor Read(const std::string& name) const;

  // Gives `name` a storage of its own: `whole`, which is a whole container.
  void Allocate(const std::string& name, const Tensor& whole);
  // Makes `name` the `view`, which was derived from Read(base).
  void Alias(const std::string& name, const std::string& base,
             const Tensor& view);

  // Replaces the elements of a tensor that names none of them twice. `value`
  // has its type, and is a whole container that nothing else refers to.
  absl::Status Write(const std::string& name, const Tensor& value);

  // Stores what was written to inputs in their containers, which become
  // Role::kInOut. Nothing may be read after this.
  absl::Status WriteBackInputs();

 private:
  struct Storage {
    ContainerId first;
    ContainerId current;
  };
  struct Entry {
    size_t storage;
    View view;
  };

  Builder& builder_;
  std::vector<Storage> storages_;
  std::map<std::string, Entry> tensors_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_HEAP_H_
