#ifndef POLYLOOM_COMPILER_DEVICE_SCHEDULER_H_
#define POLYLOOM_COMPILER_DEVICE_SCHEDULER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "passes/choices.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// An optimized graph, and how it has come about.
struct Scheduled {
  struct Answer {
    Decision decision;
    std::string candidate;
  };

  Sdfg sdfg;
  std::vector<Answer> answers;  // In the order of the questions.
  std::vector<Remark> remarks;
};

// Optimizes one graph under many choosers, of which the caller of Optimize()
// is to hear only the last.
class Scheduler {
 public:
  Scheduler(Sdfg sdfg, CompileOptions options);

  // Reuses the last result, or one that still lives, if `chooser` agrees.
  absl::StatusOr<std::shared_ptr<const Scheduled>> With(const Chooser& chooser);

  // What Optimize() would return and report under `chooser`.
  absl::StatusOr<Sdfg> Finish(const Chooser& chooser) &&;

 private:
  Sdfg sdfg_;
  CompileOptions options_;
  std::vector<std::weak_ptr<const Scheduled>> earlier_;
  std::shared_ptr<const Scheduled> last_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_SCHEDULER_H_
