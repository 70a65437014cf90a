#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_HEAP_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_HEAP_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "frontends/torch/aten/graph.h"
#include "frontends/torch/aten/stride_dependence.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::torch {

// A tensor of the heap, under a name that the heap made up.
using Handle = Argument::TensorName;

// PyTorch's mutable tensors, on top of containers.
//
// A tensor is a view of a storage, and a storage lives in a container. A write
// to all of a storage moves it to a new container, so that most containers are
// written once. A write to a part happens in place.
class Heap {
 public:
  // The elements that a tensor has now.
  Tensor Read(Builder& builder, const Handle& tensor);

  // How PyTorch lays it out: as recorded, or else as far as that can be told.
  const TensorMeta& MetaOf(const Handle& tensor) const;
  bool KnowsStrides(const Handle& tensor) const;

  // A tensor with a storage of its own: `whole`, which is a whole container.
  Handle Allocate(const Tensor& whole, std::optional<TensorMeta> meta);
  // A tensor for `view`, which was derived from Read(base).
  Handle Alias(const Handle& base, const Tensor& view,
               std::optional<TensorMeta> meta);
  // Makes `tensor` itself the `view` of its storage, as unsqueeze_ does.
  absl::Status Rebind(const Sdfg& sdfg, const Handle& tensor,
                      const Handle& view);
  // Notes that in PyTorch the two may be one storage. After a write to one,
  // reading the other is refused.
  void MayShare(const Handle& a, const Handle& b);

  // It is told of all that happens here.
  StrideDependence& strides() { return strides_; }
  // Whether `contiguous` would leave some view of this input or weight alone.
  bool HasContiguousView(ContainerId argument) const;

  // Replaces the elements of a tensor. `value` has its type, and is a whole
  // container that nothing else refers to.
  absl::Status Write(Builder& builder, const Handle& tensor,
                     const Tensor& value);

  // Moves storages back to the containers that they had in `earlier`, and
  // inputs and weights that are newer to their own.
  absl::Status Restore(Builder& builder, const Heap& earlier);

  // Fails if what was done since `earlier` cannot be done again, as in a loop.
  absl::Status CheckRepeatable(const Sdfg& sdfg, const Heap& earlier);
  bool WasWrittenSince(const Heap& earlier) const;

  // The inputs and weights that were written.
  std::vector<ContainerId> ChangedArguments(const Sdfg& sdfg) const;

 private:
  struct Storage {
    ContainerId first{};
    ContainerId current{};
    size_t group = 0;  // Equal for those that may be one.
    bool is_row_major = false;
    bool is_stale = false;
    int64_t reads = 0;
    int64_t writes = 0;
  };
  struct Entry {
    size_t storage = 0;
    View view;
    TensorMeta meta;
    bool knows_strides = false;
  };

  Handle Add(size_t storage, const Tensor& view,
             std::optional<TensorMeta> meta);
  Storage& StorageOf(const Handle& tensor);
  absl::Status InvalidateGroup(const Sdfg& sdfg, const Storage& written);

  std::vector<Storage> storages_;
  std::map<std::string, Entry> tensors_;
  StrideDependence strides_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_HEAP_H_
