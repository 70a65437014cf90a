#ifndef POLYLOOM_SDFG_OPS_HEAD_TASK_H_
#define POLYLOOM_SDFG_OPS_HEAD_TASK_H_

// What the tasks of attention and of its gradient share.

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sdfg/ops/blocked_attention.h"
#include "sdfg/ops/tasks.h"

namespace polyloom::ops {

inline const SymInt& LengthOf(const View& view) { return view.shape.end()[-2]; }
inline const SymInt& WidthOf(const View& view) { return view.shape.back(); }

// What `view` holds at `leading` indices.
Tensor Subtensor(Builder& builder, const View& view, const Indices& leading);
Tensor RowsOf(const Tensor& matrix, const Extent& rows);
Tensor Wide(const Tensor& x);
Tensor Transposed(const Tensor& matrix);
Shape FoldedBatch(const AttentionCall& call, const AttentionBlocks& blocks);

// A task that works on one head, and on one block of its rows at a time.
class HeadTask : public TaskBuilder {
 public:
  // The heads of one part come in a row, since they may share their keys.
  HeadTask(const Builder& outer, const AttentionCall& call,
           const AttentionBlocks& blocks, const SymInt& parts);

  const Indices& head() const { return head_; }
  const SymInt& part() const { return part_; }
  SymInt all_rows() const { return call_.queries() * blocks_.folded_heads; }

  // Adds a dimension of so many blocks, and returns this task's.
  SymInt OneBlockOfRows(const SymInt& count);
  void MoveTo(const SymInt& first_row);
  // Without those that pad the last block.
  const SymInt& row_count() const { return rows_.count; }

  // The head's matrix of an operand that has a row for each key.
  Tensor ByKey(const View& view);
  // The block's rows of an operand that has a row for each query. The last of
  // them fills up the block.
  Tensor ByQuery(const View& view);
  absl::Status StoreByQuery(const View& view, const Tensor& block);

  Tensor Scale();
  // The block's queries as Scores() takes them, but not yet transposed.
  Tensor Queries();
  // [keys, rows], for `queries` of [features, rows]. These are scaled, unless
  // they are halves.
  Tensor Scores(const Tensor& queries, const Extent& keys);

  // Those of `all` keys that may change a result. `factors` are the block's
  // matrices that the others would meet.
  absl::StatusOr<Extent> KeysThatCount(const Extent& all,
                                       std::vector<Tensor> factors);
  // Whether the call's `magnitudes` let this head skip what is hidden.
  Tensor HeadMaySkip();

 private:
  Scalar OfRow(const View& view, const SymInt& row, const SymInt& column);
  // An element of the matrix of one of the heads that are folded into this one.
  Scalar Element(const View& view, const SymInt& folded, const Indices& last);
  Tensor MaySkip(std::vector<Tensor> factors,
                 const std::vector<Extent>& hidden);

  const AttentionCall& call_;
  const AttentionBlocks& blocks_;
  SymInt part_;
  Indices head_;
  Extent rows_;
};

absl::Status AttendBackwards(Builder& builder, const AttentionCall& call,
                             const AttentionBlocks& blocks, TaskSink run);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_HEAD_TASK_H_
