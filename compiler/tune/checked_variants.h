#ifndef POLYLOOM_COMPILER_TUNE_CHECKED_VARIANTS_H_
#define POLYLOOM_COMPILER_TUNE_CHECKED_VARIANTS_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/profile/instrumented.h"
#include "compiler/program.h"
#include "compiler/tune/variant.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The results that a variant has to give, by the rule of Check(). The build
// with the default choices stands in for the unoptimized one, which may take
// minutes. With strict floating point, they have to be equal.
class Reference {
 public:
  // `plain` is `sdfg`, built with `options` and the default choices. Fails if
  // its results on `inputs` are such that wrong ones could pass.
  static absl::StatusOr<Reference> Of(const Sdfg& sdfg,
                                      const CompileOptions& options,
                                      const Program& plain,
                                      std::vector<Array> inputs);

  const std::vector<Array>& inputs() const { return inputs_; }

  absl::Status Check(const Program& variant) const;

 private:
  std::vector<Array> inputs_;
  std::vector<Array> plain_;
  std::vector<Array> exact_;
  bool is_strict_ = false;
  bool rounds_ = false;
};

// Builds variants of `sdfg` for the CPU, and checks each one.
BuildVariant CheckedVariants(Sdfg sdfg, CompileOptions options,
                             InputsFor inputs_for);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_TUNE_CHECKED_VARIANTS_H_
