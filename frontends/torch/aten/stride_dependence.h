#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_STRIDE_DEPENDENCE_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_STRIDE_DEPENDENCE_H_

#include <bitset>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace polyloom::torch {

// Finds the inputs whose strides can change what a program does in eager.
//
// Strides decide whether `reshape` and `contiguous` give a view or a copy. That
// shows when one of the two tensors is written, and the other is then read or
// is the caller's. Tensors go by the names of their handles.
class StrideDependence {
 public:
  // A tensor with elements of its own. Its strides may follow from any input's,
  // until Derive() says otherwise.
  void AddBase(const std::string& tensor, bool is_callers);
  void AddView(const std::string& view, const std::string& base);
  void MarkInput(const std::string& tensor, size_t position);
  // The strides of `tensor` follow from those of `operands` alone.
  void Derive(const std::string& tensor,
              const std::vector<std::string>& operands);

  // `result` is a view of `base` for some strides, and a copy for others.
  void MayCopy(const std::string& result, const std::string& base);
  // The two may share elements, whatever their strides.
  void MayShare(const std::string& a, const std::string& b);

  void Read(const std::string& tensor);
  void Write(const std::string& tensor);
  // For a write whose effect on later reads cannot be followed.
  void WriteUntracked(const std::string& tensor);
  // The program looks at the strides of `tensor`.
  void Observe(const std::string& tensor);
  // The reads since `earlier` may happen again, as in a loop.
  void RepeatReads(const StrideDependence& earlier);

  bool DependsOn(size_t input) const;
  // Also true if a later read can still make it so.
  bool MayDependOn(size_t input) const;

 private:
  // The last bit stands for all further inputs.
  using Inputs = std::bitset<256>;

  // Tensors that share elements for all strides.
  struct Group {
    size_t family = 0;  // Equal for groups that share them for some strides.
    bool is_callers = false;
    Inputs deciders;   // Their strides decide whether this is a copy.
    Inputs uncertain;  // Their strides decide whether a write has reached it.
    size_t reads = 0;
  };
  struct Entry {
    size_t group = 0;
    Inputs sources;  // Its strides follow from theirs.
  };

  static size_t Bit(size_t input);
  Group& GroupOf(const std::string& tensor);
  Inputs DecidersOf(size_t family) const;

  std::vector<Group> groups_;
  std::map<std::string, Entry> tensors_;
  Inputs suspected_;
  Inputs observed_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_STRIDE_DEPENDENCE_H_
