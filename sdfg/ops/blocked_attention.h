#ifndef POLYLOOM_SDFG_OPS_BLOCKED_ATTENTION_H_
#define POLYLOOM_SDFG_OPS_BLOCKED_ATTENTION_H_

// Attention and its gradient as tasks that hold one block of scores at a time.
// A target chooses the sizes, and schedules the nests.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/attention.h"
#include "sdfg/ops/tasks.h"

namespace polyloom::ops {

// The operands of "attention" or of "attention_gradient". All are matrices, or
// batches of them, and a mask has size 1 wherever it only repeats.
struct AttentionCall {
  // Fails if blocks cannot compute the valid `node`, and says why.
  static absl::StatusOr<AttentionCall> Of(const Sdfg& sdfg,
                                          const LibraryNode& node);

  Shape batch() const { return {y.shape.begin(), y.shape.end() - 2}; }
  const SymInt& queries() const { return y.shape.end()[-2]; }
  const SymInt& keys() const { return key.shape.end()[-2]; }
  // How many heads in a row share both their keys and their values.
  int64_t SharingHeads() const;

  AttentionOptions options;
  // Halves stand for float32 here. Unless rows are kept apart, only the first
  // three may be halves, and not in a gradient.
  View query, key, value, y;
  std::optional<View> mask, visible, log_sum;
  // Only a gradient has these: that of `y`, and those that it computes.
  std::optional<View> of_y;
  std::vector<View> of_operands;
  // What SeenKeys() has found. Without it, only a causal call skips keys.
  std::vector<View> seen_keys;
  // What Magnitudes() has found. Tasks that keep rows apart need it to skip.
  std::vector<View> magnitudes;
};

// For each query, the first key that the masks let through, and the one behind
// the last.
absl::StatusOr<std::vector<View>> SeenKeys(Builder& builder,
                                           const AttentionCall& call);

// For each operand through which a hidden key could make a result NaN, the bits
// of the greatest magnitude in each head.
absl::StatusOr<std::vector<View>> Magnitudes(Builder& builder,
                                             const AttentionCall& call);

// A copy of `mask` for the first `blocks` blocks of `rows` queries, in which
// each block is transposed.
absl::StatusOr<View> TransposeInBlocks(Builder& builder, const View& mask,
                                       const SymInt& blocks, int64_t rows);

struct AttentionBlocks {
  // A block of scores is [keys, rows], so that the softmax reduces across
  // vectors and not within them, and only the queries have to be transposed.
  int64_t rows;
  int64_t keys;
  // This many SharingHeads() become one, with a row for each of their queries.
  int64_t folded_heads = 1;
  // Whether the queries stay as they are, to be multiplied along the features.
  bool has_dot_products = false;
  // The number of tasks that divide the keys of one block of rows. In a
  // gradient it is a constant, and they divide the rows of one head.
  SymInt parts = 1;
  // Whether queries and keys are multiplied as the halves that they are.
  bool multiplies_halves = false;
  // Whether no value may pass from one row of a task to another, as on a GPU.
  // Parts are then merged by plain nests. A gradient has one kind of task whose
  // rows are queries, and another whose rows are keys.
  bool keeps_rows_apart = false;
};

// Appends the code for `call` to `builder`, and gives its tasks to `run`.
//
// Keys that are hidden from all rows of a block are not multiplied. They are
// still read where they could make a result NaN, as 0 times infinity does.
absl::Status AttendInBlocks(Builder& builder, const AttentionCall& call,
                            const AttentionBlocks& blocks, TaskSink run);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_BLOCKED_ATTENTION_H_
