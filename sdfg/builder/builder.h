#ifndef POLYLOOM_SDFG_BUILDER_BUILDER_H_
#define POLYLOOM_SDFG_BUILDER_BUILDER_H_

#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/array.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Adds containers to a graph, and appends nodes to one of its bodies.
//
//   Sdfg sdfg;
//   Builder builder(sdfg);
//   Tensor x = builder.Input("x", DType::kFloat32, {8, 16});
//   RETURN_IF_ERROR(builder.Output("y", x - Mean(x, {1})));
//
// For the inside of a loop or a branch, fill a Body with a builder of its own
// and Append() the node that holds it.
class Builder {
 public:
  explicit Builder(Sdfg& sdfg) : Builder(sdfg, sdfg.body) {}
  Builder(Sdfg& sdfg, Body& body) : sdfg_(sdfg), body_(body) {}
  // Tensors point to their builder.
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Sdfg& sdfg() const { return sdfg_; }

  // Goes on everything that is added from now on. Temporaries are named after
  // its label.
  void set_location(SourceLocation location) {
    location_ = std::move(location);
  }
  const SourceLocation& location() const { return location_; }

  // Declares the symbols of `shape` that the graph does not have yet.
  Tensor Input(std::string name, DType dtype, Shape shape);
  Tensor Constant(std::string name, Array array);
  // A new container with undefined elements.
  Tensor Temporary(DType dtype, Shape shape);
  // Adds an output, and assigns `value` to it.
  absl::Status Output(std::string name, const Tensor& value);

  // A whole container, or a view of one.
  Tensor Read(ContainerId container);
  Tensor Read(const View& view);

  // The tensor whose element at each index is given by an index lambda.
  Tensor Compute(Shape shape,
                 absl::FunctionRef<Scalar(const Indices&)> element);
  Tensor Fill(Shape shape, Literal value);

  // Appends a map that stores `value` through `target`, which is a view of the
  // same shape and type that names no element twice. All of `value` is read
  // before any of `target` is written.
  absl::Status Assign(const Tensor& target, const Tensor& value);

  // Computes `value` now, once, into a new temporary.
  Tensor Materialize(const Tensor& value);

  // Makes a call fail with `message` unless all of `condition` holds. What
  // follows may still run, and has to be safe either way.
  absl::Status Require(const Tensor& condition, std::string message);

  // A new symbol for the value of `size`, which is an integer of rank 0 from
  // `least` to `most`. It may size temporaries and outputs, unless this builder
  // fills an inner body.
  absl::StatusOr<SymInt> Measure(const Tensor& size, const SymInt& least,
                                 const SymInt& most);

  // Appends a map over `shape` that holds `tasklet`, written over
  // AxesOf(shape).
  void AppendMap(const Shape& shape, const Tasklet& tasklet);
  void Append(decltype(Node::content) content);

 private:
  Tensor Declare(std::string name, DType dtype, Shape shape, Role role);

  Sdfg& sdfg_;
  Body& body_;
  SourceLocation location_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_BUILDER_BUILDER_H_
