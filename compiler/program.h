#ifndef POLYLOOM_COMPILER_PROGRAM_H_
#define POLYLOOM_COMPILER_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/library/abi.h"
#include "compiler/compile.h"
#include "compiler/native/shared_library.h"
#include "sdfg/array.h"

namespace polyloom {

// A compiled library and its weights, loaded into this process. Thread-safe,
// and keeps no file open.
// A check in the model that fails gives the code kOutOfRange, and a GPU that
// does, kUnavailable.
//
//   ASSIGN_OR_RETURN(Program program, Program::Compile(std::move(sdfg)));
//   std::vector<Array> inputs = program.RandomInputs(/*seed=*/1);
//   ASSIGN_OR_RETURN(auto outputs, program.Run(absl::MakeSpan(inputs)));
class Program {
 public:
  static absl::StatusOr<Program> Compile(Sdfg sdfg,
                                         const CompileOptions& options = {});
  static absl::StatusOr<Program> Load(const CompiledLibrary& compiled);
  static absl::StatusOr<Program> Load(std::string_view binary,
                                      const std::string& weights_path);
  // Loads a library's file, and the weights beside it.
  static absl::StatusOr<Program> Open(const std::string& path);

  // An assignment would close the library before it destroyed the model.
  Program(Program&&) = default;
  Program& operator=(Program&&) = delete;

  absl::Span<const polyloom_argument> inputs() const;
  absl::Span<const polyloom_argument> outputs() const;
  std::string_view metadata() const { return description_->metadata; }
  bool on_gpu() const { return description_->run_on_device != nullptr; }
  const SharedLibrary& library() const { return library_; }

  // 0 is OpenMP's number.
  absl::Status SetThreads(int threads);
  // Whether calls run on the caller's OpenMP team instead of on threads of
  // their own, against which that team's idle threads would spin.
  void BorrowThreads(bool borrows) const;
  // False for the libraries of release 0a5ec5b, which always use that team.
  bool has_own_threads() const { return borrow_threads_ != nullptr; }

  // The initial value of an input that is state.
  absl::StatusOr<Array> InitialState(size_t input) const;

  // For each input its initial value, or a RandomArray() of its typical shape.
  std::vector<Array> RandomInputs(uint64_t seed) const;

  // Returns the outputs, and changes the inputs that the model writes to.
  absl::StatusOr<std::vector<Array>> Run(absl::Span<Array> inputs) const;

  // The same in two steps, of which the second does not allocate. A measured
  // output keeps its largest shape.
  absl::StatusOr<std::vector<Array>> AllocateOutputs(
      absl::Span<Array> inputs) const;
  absl::Status Run(absl::Span<Array> inputs, absl::Span<Array> outputs) const;

  // The library's functions on the caller's memory, as docs/c-interface.md
  // describes them.
  absl::Status OutputShapes(absl::Span<const polyloom_tensor> inputs,
                            int64_t* const* shapes) const;
  absl::Status Run(absl::Span<const polyloom_tensor> inputs,
                   absl::Span<const polyloom_tensor> outputs) const;
  // With a `workspace` of WorkspaceBytes(), which is aligned to 256 bytes and
  // is the stream's until the work is done, the model needs no memory of its
  // own.
  absl::Status RunOnDevice(absl::Span<const polyloom_tensor> inputs,
                           absl::Span<const polyloom_tensor> outputs,
                           void* stream, absl::Span<char> workspace = {}) const;
  // 0 if the library takes none.
  absl::StatusOr<int64_t> WorkspaceBytes(
      absl::Span<const polyloom_tensor> inputs) const;

 private:
  using Model = std::unique_ptr<polyloom_model, void (*)(polyloom_model*)>;
  using BytesFunction = polyloom_status(const polyloom_tensor*, int64_t*,
                                        polyloom_error*);
  using RunFunction = polyloom_status(polyloom_model*, const polyloom_tensor*,
                                      const polyloom_tensor*, void*, void*,
                                      int64_t, polyloom_error*);

  Program(SharedLibrary library, const polyloom_description* description,
          Model model)
      : library_(std::move(library)),
        description_(description),
        model_(std::move(model)),
        borrow_threads_(library_.Find<void(bool)>("polyloom_borrow_threads")
                            .value_or(nullptr)),
        workspace_bytes_(
            library_.Find<BytesFunction>("polyloom_workspace_bytes")
                .value_or(nullptr)),
        run_in_workspace_(
            library_.Find<RunFunction>("polyloom_run_in_workspace")
                .value_or(nullptr)) {}

  static absl::StatusOr<Program> TryOpen(const std::string& path);
  static absl::StatusOr<Program> Create(SharedLibrary library,
                                        const polyloom_description* description,
                                        const std::string& weights_path);

  // Writes the actual sizes of all outputs, one after the other, to `sizes`.
  absl::Status Run(absl::Span<Array> inputs, absl::Span<Array> outputs,
                   int64_t* sizes) const;

  SharedLibrary library_;
  const polyloom_description* description_;
  Model model_;
  void (*borrow_threads_)(bool);
  BytesFunction* workspace_bytes_;
  RunFunction* run_in_workspace_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROGRAM_H_
