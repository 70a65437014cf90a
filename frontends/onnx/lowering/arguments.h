#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_ARGUMENTS_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "frontends/onnx/lowering/evaluator.h"
#include "frontends/onnx/lowering/registry.h"
#include "frontends/onnx/lowering/value.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {

// One node, as its lowering sees it.
class Arguments {
 public:
  Arguments(Evaluator& evaluator, const Scope& scope, const GraphNode& node,
            const Lowering& lowering, std::vector<Value> inputs,
            const std::set<std::string_view>& sources, Builder& builder,
            Body& body);

  // Fails if there are too few or too many.
  absl::Status CheckInputs() const;
  // `results`, unless an attribute was wrong or has not been read. So a
  // lowering cannot overlook one that changes the meaning.
  template <typename T>
  absl::StatusOr<T> Checked(absl::StatusOr<T> results) const {
    RETURN_IF_ERROR(wrong_attribute_);
    if (results.ok()) RETURN_IF_ERROR(CheckAllWereRead());
    return results;
  }

  Builder& builder() const { return builder_; }
  const GraphNode& node() const { return node_; }
  int64_t opset() const { return scope_.opset; }
  size_t output_count() const { return node_.outputs.size(); }
  bool Wants(size_t output) const;

  // Inputs, by the names in Lowering::inputs.
  const std::vector<Value>& inputs() const { return inputs_; }
  const Value& value(std::string_view input) const;
  bool Given(std::string_view input) const;
  Tensor operator[](std::string_view input) const;
  Tensor x() const;  // The first.
  std::optional<Tensor> Optional(std::string_view input) const;
  std::vector<Tensor> All() const;
  // Never widens a half.
  Tensor Read(const Value& value) const;

  // The elements of an input that must be known when compiling. One that is
  // left out has none.
  absl::StatusOr<Shape> KnownSizes(std::string_view input) const;
  absl::StatusOr<Ints> KnownInts(std::string_view input) const;
  absl::StatusOr<std::vector<double>> KnownReals(std::string_view input) const;
  // The same for an input of one element.
  absl::StatusOr<SymInt> KnownSize(std::string_view input) const;
  absl::StatusOr<int64_t> KnownInt(std::string_view input) const;
  absl::StatusOr<double> KnownReal(std::string_view input) const;
  // An attribute in early opsets, and an input of the same name later.
  absl::StatusOr<Ints> AttributeOrInput(std::string_view name);

  // Attributes. One without a default is required. Checked() reports errors.
  bool Has(std::string_view name) const { return attributes_.contains(name); }
  template <typename T>
  bool Has(std::string_view name) const {
    return Has(name) &&
           std::holds_alternative<T>(*attributes_.find(name)->second);
  }
  template <typename T>
  T Get(std::string_view name, std::optional<T> absent = std::nullopt) {
    const NodeAttribute* given = Take(name, /*is_required=*/!absent);
    if (const T* value = std::get_if<T>(given)) return *value;
    if (given != nullptr) NoteWrongKind(name);
    return std::move(absent).value_or(T());
  }
  int64_t Int(std::string_view name, std::optional<int64_t> absent = {});
  double Real(std::string_view name, std::optional<double> absent = {});
  bool Flag(std::string_view name, bool absent = false);
  Ints List(std::string_view name, std::optional<Ints> absent = {});
  std::string Text(std::string_view name,
                   std::optional<std::string> absent = {});
  // A string that is one of `choices`, of which the first is the default.
  std::string Choice(std::string_view name,
                     const std::vector<std::string>& choices);
  // An integer of which only the value `supported` is, or its absence.
  void AllowOnly(std::string_view name, int64_t supported);
  void Ignore(std::string_view name) { Take(name, /*is_required=*/false); }

  // Says that the bytes of the first result are elements of `type`.
  void set_narrow_result(NarrowType type) { narrow_result_ = type; }
  std::optional<NarrowType> narrow_result() const { return narrow_result_; }

  // Conditions on sizes. Each becomes an assumption about the model's inputs if
  // it can, and else a check in each call.
  absl::Status Require(const Predicate& condition, std::string message) const;
  absl::Status RequireEqual(const SymInt& a, const SymInt& b) const;
  // `x` with a size that must be the same, but may have another formula.
  Tensor Conform(const Tensor& x, int64_t axis, const SymInt& size) const;
  // Conforms the tensors so that they broadcast, apart from `last` axes.
  std::vector<Tensor> Aligned(std::vector<Tensor> tensors, int last = 0) const;

  // For the operators that have subgraphs.
  Evaluator& evaluator() const { return evaluator_; }
  Body& body() const { return body_; }
  // Appends `graph` to `body`, which is body() unless it may not run.
  Values Run(const Graph& graph, std::vector<Value> inputs, Body& body) const;
  // `view`, which must be one, as data that depends on all that the node does.
  Value Data(const Tensor& view) const;

 private:
  const NodeAttribute* Take(std::string_view name, bool is_required);
  void NoteWrongKind(std::string_view name);
  absl::Status CheckAllWereRead() const;
  Tensor Widened(const Value& value) const;
  absl::StatusOr<std::vector<Scalar>> Known(std::string_view input) const;

  Evaluator& evaluator_;
  const Scope& scope_;
  const GraphNode& node_;
  const Lowering& lowering_;
  std::vector<std::string_view> parameters_;
  std::vector<Value> inputs_;
  const std::set<std::string_view>& sources_;
  Builder& builder_;
  Body& body_;
  ByName<const NodeAttribute*> attributes_;
  std::set<std::string> read_;
  absl::Status wrong_attribute_;
  std::optional<NarrowType> narrow_result_;
};

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_ARGUMENTS_H_
