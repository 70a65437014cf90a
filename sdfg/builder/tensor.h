#ifndef POLYLOOM_SDFG_BUILDER_TENSOR_H_
#define POLYLOOM_SDFG_BUILDER_TENSOR_H_

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "sdfg/dtype.h"
#include "sdfg/memlet.h"
#include "sdfg/scalar.h"

namespace polyloom {

class Builder;

// A tensor under construction: a shape, and a formula for the element at
// AxesOf(shape). It is lazy. Nothing enters the graph until it is reduced,
// materialized or assigned, and it reads its containers only then.
//
// A failed operation gives a tensor that holds the error, and every operation
// on that passes it on, so that formulas need no checks between their steps.
class Tensor {
 public:
  Tensor(Builder& builder, Shape shape, Scalar element)
      : builder_(&builder),
        shape_(std::move(shape)),
        element_(std::move(element)) {}
  // NOLINTNEXTLINE: lets RETURN_IF_ERROR return from a function of tensors.
  Tensor(absl::Status error) : status_(std::move(error)) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  // Requires ok().
  Builder& builder() const;

  // A failed tensor looks like a float32 of rank 0.
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  DType dtype() const { return element_.dtype(); }
  const Scalar& element() const { return element_; }

  // The element at `indices`, of which there are rank().
  Scalar operator()(const Indices& indices) const;

  // The memlet that reads this tensor, if it is a view of one container.
  std::optional<View> AsView() const;

 private:
  absl::Status status_;
  Builder* builder_ = nullptr;
  Shape shape_;
  Scalar element_ = Scalar::Of(Literal::Float(DType::kFloat32, 0));
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_BUILDER_TENSOR_H_
