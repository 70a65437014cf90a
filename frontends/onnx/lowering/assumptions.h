#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_ASSUMPTIONS_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_ASSUMPTIONS_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "frontends/onnx/model.h"
#include "frontends/onnx/options.h"
#include "sdfg/memlet.h"
#include "sdfg/symbolic/predicate.h"

namespace polyloom::onnx {

// What is taken to be true of a model's inputs.
//
// A file does not say that two dimensions are equal, or that a sequence is no
// longer than a table of positions; only its operators imply it. Each such fact
// revises the shapes of the inputs, and lowering starts over. The graph then
// has plain sizes, and a call checks the facts along with its inputs.
class Assumptions {
 public:
  // Both arguments must outlive the result.
  static absl::StatusOr<Assumptions> For(const Graph& graph,
                                         const OnnxOptions& options);

  // Requires an input of a supported type.
  const Shape& ShapeOf(const std::string& input) const {
    return shapes_.at(input);
  }
  // Null unless the input counts as a constant.
  const Array* ValueOf(const std::string& input) const;

  // The sizes that the user allows for the result `name` of a Range, if any.
  std::optional<Interval> GivenLengthOf(const std::string& name) const;
  // The bound on any other length that a call computes. Memory is set aside for
  // it, so it is lowered until the model's tensors are affordable.
  int64_t default_bound() const { return default_bound_; }
  void LowerDefaultBound(int64_t bound);
  // The symbols that have this bound, since lowering last started over.
  void NoteDefaultBound(const std::string& symbol) {
    defaulted_.insert(symbol);
  }
  bool HasDefaultBound(const std::string& symbol) const {
    return defaulted_.contains(symbol);
  }

  // Each revises the assumptions if it can express the fact.
  void Equate(const SymInt& a, const SymInt& b);
  void Restrict(const Predicate& condition);
  void FixValues(const std::set<std::string_view>& inputs);

  bool is_revised() const { return is_revised_; }
  // Returns whether they were revised, and allows the next revision.
  bool TakeRevision() {
    defaulted_.clear();
    return std::exchange(is_revised_, false);
  }

 private:
  explicit Assumptions(const OnnxOptions& options) : options_(&options) {}

  bool IsOfInputs(const SymInt& size) const;
  void Define(const SymInt& size, const SymInt& value);
  void Replace(const Bindings& bindings);

  const OnnxOptions* options_;
  ByName<Shape> shapes_;
  std::set<std::string> fixed_;
  std::set<std::string> defaulted_;
  int64_t default_bound_ = int64_t{1} << 24;
  bool is_revised_ = false;
};

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_ASSUMPTIONS_H_
