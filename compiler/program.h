#ifndef POLYLOOM_COMPILER_PROGRAM_H_
#define POLYLOOM_COMPILER_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/openmp/abi.h"
#include "compiler/compile.h"
#include "compiler/native/shared_library.h"
#include "sdfg/array.h"

namespace polyloom {

// A compiled library and its weights, loaded into this process. Thread-safe.
//
//   ASSIGN_OR_RETURN(Program program, Program::Compile(std::move(sdfg)));
//   std::vector<Array> inputs = program.RandomInputs(/*seed=*/1);
//   ASSIGN_OR_RETURN(auto outputs, program.Run(absl::MakeSpan(inputs)));
class Program {
 public:
  static absl::StatusOr<Program> Compile(Sdfg sdfg,
                                         const CompileOptions& options = {});
  static absl::StatusOr<Program> Load(const CompiledLibrary& compiled);
  // Loads a library's file, and the weights beside it.
  static absl::StatusOr<Program> Open(const std::string& path);

  // An assignment would close the library before it destroyed the model.
  Program(Program&&) = default;
  Program& operator=(Program&&) = delete;

  absl::Span<const polyloom_argument> inputs() const;
  absl::Span<const polyloom_argument> outputs() const;

  // 0 leaves the number to OpenMP.
  absl::Status SetThreads(int threads);

  // One RandomArray() for each input, of its typical shape.
  std::vector<Array> RandomInputs(uint64_t seed) const;

  // Returns the outputs, and changes the inputs that the model writes to.
  absl::StatusOr<std::vector<Array>> Run(absl::Span<Array> inputs) const;
  // The same into the outputs of an earlier call, without allocating.
  absl::Status Run(absl::Span<Array> inputs, absl::Span<Array> outputs) const;

 private:
  using Model = std::unique_ptr<polyloom_model, void (*)(polyloom_model*)>;

  Program(SharedLibrary library, const polyloom_description* description,
          Model model)
      : library_(std::move(library)),
        description_(description),
        model_(std::move(model)) {}

  static absl::StatusOr<Program> Create(SharedLibrary library,
                                        const polyloom_description* description,
                                        const std::string& weights_path);

  SharedLibrary library_;
  const polyloom_description* description_;
  Model model_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROGRAM_H_
