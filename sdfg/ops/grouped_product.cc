#include "sdfg/ops/grouped_product.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sdfg/ops/tasks.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// A temporary in a loop has a fixed size, so rows go in blocks. Each size takes
// the rows that are too many for one block of the next.
constexpr std::array<int64_t, 4> kBlockRows = {48, 8, 1, 0};

class GroupedMultiplier {
 public:
  GroupedMultiplier(const Tensor& rows, const Tensor& matrices,
                    const Tensor& result)
      : rows_(rows),
        matrices_(matrices),
        result_(result.AsView().value().memlet.container),
        task_(rows.builder()) {}

  absl::Status Run(const Tensor& ends) && {
    const SymInt all = rows_.shape()[0];
    const auto multiply = [&](const SymInt& group) {
      const auto end_of = [&](const SymInt& at) {
        return Cast(ends({at}), DType::kInt64);
      };
      const SymInt first =
          task_.Bind("first_row",
                     Select(Scalar::Holds(Less(0, group)),
                            end_of(Max(group - 1, 0)), Scalar::Index(0)),
                     all);
      return MultiplyGroup(
          group, first,
          task_.Bind("row_count", end_of(group) - Scalar::Index(first),
                     all - first));
    };
    RETURN_IF_ERROR(task_.For("group", ends.shape()[0], multiply));
    for (Node& node : std::move(task_).Finish().body) {
      rows_.builder().Append(std::move(node.content));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status MultiplyGroup(const SymInt& group, SymInt first, SymInt count) {
    const SymInt end = first + count;
    for (size_t i = 0; i + 1 < kBlockRows.size(); ++i) {
      const int64_t size = kBlockRows[i];
      if (rows_.shape()[0].Bounds().max <= kBlockRows[i + 1]) continue;
      const SymInt blocks =
          task_.Bind(absl::StrCat("blocks_of_", size),
                     CeilDiv(count - kBlockRows[i + 1], size), count);
      RETURN_IF_ERROR(task_.For("block", blocks, [&](const SymInt& block) {
        return MultiplyBlock(group, first + block * size, size, end);
      }));
      first = first + blocks * size;
      count = count - blocks * size;
    }
    return absl::OkStatus();
  }

  // Past the `end`, it repeats a row and stores nothing.
  absl::Status MultiplyBlock(const SymInt& group, const SymInt& first,
                             int64_t size, const SymInt& end) {
    Builder& builder = task_.builder();
    const Shape shape = {size, matrices_.shape()[2]};
    const Tensor sums = builder.Materialize(
        builder.Fill(shape, Literal::Int(rows_.dtype(), 0)));
    RETURN_IF_ERROR(sums.status());
    const ContainerId id = sums.AsView().value().memlet.container;

    const Shape box = {shape[0], shape[1], matrices_.shape()[1]};
    const Indices at = AxesOf(box);
    const SymInt row = Max(Min(first + at[0], rows_.shape()[0] - 1), 0);
    builder.AppendMap(box,
                      {{id, {at[0], at[1]}, {}, Combiner::kAdd},
                       rows_({row, at[2]}) * matrices_({group, at[2], at[1]})});
    const Indices place = AxesOf(shape);
    builder.AppendMap(
        shape,
        {{result_, {first + place[0], place[1]}, Less(first + place[0], end)},
         sums(place)});
    return absl::OkStatus();
  }

  const Tensor& rows_;
  const Tensor& matrices_;
  const ContainerId result_;
  TaskBuilder task_;
};

}  // namespace

Tensor GroupedProduct(const Tensor& rows, const Tensor& matrices,
                      const Tensor& ends) {
  for (const Tensor* x : {&rows, &matrices, &ends})
    RETURN_IF_ERROR(x->status());
  if (rows.rank() != 2 || matrices.rank() != 3 ||
      ends.shape() != Shape{matrices.shape()[0]} || !IsInteger(ends.dtype()) ||
      rows.shape()[1] != matrices.shape()[1] ||
      rows.dtype() != matrices.dtype()) {
    return Unsupported(
        "it needs rows, a matrix of their type for each group, and the groups' "
        "ends");
  }
  Builder& builder = rows.builder();
  const Tensor result = builder.Materialize(builder.Fill(
      {rows.shape()[0], matrices.shape()[2]}, Literal::Int(rows.dtype(), 0)));
  RETURN_IF_ERROR(result.status());
  RETURN_IF_ERROR(GroupedMultiplier(rows, matrices, result).Run(ends));
  return result;
}

}  // namespace polyloom::ops
