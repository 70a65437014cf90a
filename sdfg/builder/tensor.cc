#include "sdfg/builder/tensor.h"

#include <optional>

#include "absl/log/check.h"

namespace polyloom {

Builder& Tensor::builder() const {
  CHECK_OK(status_);
  return *builder_;
}

Scalar Tensor::operator()(const Indices& indices) const {
  if (!ok() || indices == AxesOf(shape_)) return element_;
  CHECK_EQ(indices.size(), shape_.size());
  return Substitute(element_, BindAxes(indices));
}

std::optional<View> Tensor::AsView() const {
  if (element_.op() != ScalarOp::kRead) return std::nullopt;
  return View{element_.memlet(), shape_};
}

}  // namespace polyloom
