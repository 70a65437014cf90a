// Notices writes to memory that PyTorch does not count.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "python/bindings/support.h"

namespace polyloom::python {
namespace {

class Snapshot {
 public:
  explicit Snapshot(const std::vector<std::pair<uintptr_t, size_t>>& spans) {
    for (const auto& [address, size] : spans) {
      copy_ += parts_.emplace_back(AtAddress<const char>(address), size);
    }
  }

  std::vector<size_t> Changed() const {
    std::vector<size_t> changed;
    std::string_view rest = copy_;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (!rest.starts_with(parts_[i])) changed.push_back(i);
      rest.remove_prefix(parts_[i].size());
    }
    return changed;
  }

 private:
  std::vector<std::string_view> parts_;
  std::string copy_;
};

}  // namespace

void BindSnapshot(nb::module_& module) {
  nb::class_<Snapshot>(module, "Snapshot")
      .def(nb::init<const std::vector<std::pair<uintptr_t, size_t>>&>())
      .def("changed", &Snapshot::Changed);
}

}  // namespace polyloom::python
