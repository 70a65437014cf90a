#ifndef POLYLOOM_CODEGEN_CUDA_SPLICE_H_
#define POLYLOOM_CODEGEN_CUDA_SPLICE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/c/prelude.h"
#include "codegen/cuda/image.h"
#include "codegen/cuda/module.h"
#include "codegen/cuda/options.h"
#include "codegen/library/routine.h"
#include "sdfg/call_contract.h"
#include "sdfg/coverage.h"
#include "sdfg/sdfg.h"

namespace polyloom::cuda {

// Prints graphs as routines for someone else's C file, which copy their arrays
// to the GPU and back. If the GPU fails them, they end the program.
class Splice {
 public:
  Splice(const Options& options, library::FileScope scope);

  // Adds a lowered graph, with a coverage for each of its inputs. Returns a C
  // expression that, with `arguments` as those of the contract, either runs it
  // and is true, or does nothing and is false.
  absl::StatusOr<std::string> Add(Sdfg lowered,
                                  absl::Span<const Coverage> coverages,
                                  const CallContract& contract,
                                  absl::Span<const std::string> arguments);

  // For the very top of the C file, given what DeviceSource() compiles to.
  std::string DeviceSource() const { return module_.DeviceSource(); }
  std::string Architecture() const { return module_.Architecture(); }
  std::string Text(const Image& image) const;

  // Or else: a .cu file with the routines, and their declarations for the top
  // of the C file.
  std::string Standalone() const;
  std::string Declarations() const;

 private:
  struct Routine {
    std::string execute;  // The function that it hands to the runtime.
    std::string declarator;
    std::string body;
  };

  std::string Host(const std::string& linkage) const;

  library::FileScope scope_;
  // Starts the names that are seen outside the file.
  std::string public_prefix_;
  Module module_;
  c::Prelude prelude_;
  std::vector<Routine> routines_;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_SPLICE_H_
