#ifndef POLYLOOM_SDFG_OPS_SERIAL_H_
#define POLYLOOM_SDFG_OPS_SERIAL_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/builder/builder.h"
#include "sdfg/node.h"

namespace polyloom::ops {

// Writes the statements of an algorithm that tensor algebra cannot express, as
// the body of a map. A scalar reads its operands anew wherever it is used.
class Serial {
 public:
  // Appends a map over `shape`, whose body `write` gives.
  static void ForEach(Builder& builder, const Shape& shape,
                      absl::FunctionRef<void(Serial&, const Indices&)> write);

  // A place of this iteration's own, which is set to `value`.
  Scalar Variable(std::string name, const Scalar& value);
  // `place` is a variable, or an element of a container.
  void Set(const Scalar& place, const Scalar& value);
  // What the integer `value` is now, as a subscript below `size`.
  SymInt Subscript(const Scalar& value, const SymInt& size);

  // From 0 up to, but without, `count`.
  void For(const SymInt& count, absl::FunctionRef<void(const SymInt&)> write);
  void While(const Scalar& condition, absl::FunctionRef<void()> write);
  void If(const Scalar& condition, absl::FunctionRef<void()> write);

 private:
  explicit Serial(Builder& builder) : builder_(builder) {}

  std::string NewName();
  void Append(decltype(Node::content) content);
  Body Inner(absl::FunctionRef<void()> write);

  Builder& builder_;
  Body body_;  // The innermost one that is being written.
  std::vector<ContainerId> locals_;
  int name_count_ = 0;
};

// Branches and loops around tensor algebra. Each body has its own builder.

// `x`, for use in the body that `inner` builds.
Tensor In(Builder& inner, const Tensor& x);

// One of two algorithms for the same result, chosen by sizes. It takes a branch
// only if those leave the choice open.
Tensor Either(Builder& builder, const Predicate& condition,
              absl::FunctionRef<Tensor(Builder&)> if_true,
              absl::FunctionRef<Tensor(Builder&)> if_false);

// What `write` builds runs for each value from 0 up to, but without, `count`.
absl::Status Repeat(
    Builder& builder, std::string name, const SymInt& count,
    absl::FunctionRef<absl::Status(Builder&, const SymInt&)> write);

// `indices` with `last` behind them.
Indices Then(Indices indices, const SymInt& last);

Scalar Below(const Scalar& a, const Scalar& b);
Scalar Both(const Scalar& a, const Scalar& b);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_SERIAL_H_
