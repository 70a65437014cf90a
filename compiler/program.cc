#include "compiler/program.h"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/cuda/gpu.h"
#include "compiler/file_lock.h"
#include "compiler/files.h"
#include "compiler/mapped_file.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

static_assert(POLYLOOM_BOOL == static_cast<int>(DType::kBool) &&
              POLYLOOM_BFLOAT16 == static_cast<int>(DType::kBfloat16));

using Tensors = absl::InlinedVector<polyloom_tensor, 8>;

absl::StatusCode CodeOf(polyloom_status status) {
  switch (status) {
    case POLYLOOM_OUT_OF_MEMORY:
      return absl::StatusCode::kResourceExhausted;
    case POLYLOOM_FAULT:
      return absl::StatusCode::kOutOfRange;
    case POLYLOOM_DEVICE_ERROR:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kInvalidArgument;
  }
}

// Calls a function of the library, whose last parameter is for the error.
template <typename Function, typename... Arguments>
absl::Status Invoke(Function function, Arguments... arguments) {
  polyloom_error error;
  const polyloom_status status = function(arguments..., &error);
  if (status == POLYLOOM_OK) return absl::OkStatus();
  return {CodeOf(status), error.message};
}

absl::StatusOr<const polyloom_description*> Describe(
    const SharedLibrary& library) {
  const auto describe =
      library.Find<const polyloom_description*()>("polyloom_describe");
  if (!describe.ok()) return Invalid("not a library that Polyloom compiled");
  const polyloom_description* description = (*describe)();
  if (description->abi_version != POLYLOOM_ABI_VERSION) {
    return Unsupported("the library's interface has version ",
                       description->abi_version, ", and this Polyloom reads ",
                       POLYLOOM_ABI_VERSION);
  }
  return description;
}

absl::Status CheckCount(size_t given,
                        absl::Span<const polyloom_argument> arguments,
                        std::string_view kind) {
  if (given == arguments.size()) return absl::OkStatus();
  return Invalid("the model has ", arguments.size(), " ", kind, ", not ",
                 given);
}

size_t TotalRank(absl::Span<const polyloom_argument> arguments) {
  size_t total = 0;
  for (const polyloom_argument& argument : arguments) total += argument.rank;
  return total;
}

// The leading elements of `array`, in `shape`.
absl::StatusOr<Array> Shrink(const Array& array, std::vector<int64_t> shape) {
  if (shape == array.shape()) return array;
  int64_t bytes = ByteSize(array.dtype());
  for (const int64_t size : shape) bytes *= size;
  return Array::FromBytes(array.dtype(), std::move(shape),
                          array.bytes().substr(0, bytes));
}

absl::StatusOr<Tensors> Borrow(absl::Span<Array> arrays,
                               absl::Span<const polyloom_argument> arguments,
                               std::string_view kind) {
  RETURN_IF_ERROR(CheckCount(arrays.size(), arguments, kind));
  Tensors tensors;
  for (size_t i = 0; i < arrays.size(); ++i) {
    Array& array = arrays[i];
    // mutable_bytes() copies elements that are shared.
    char* data = arguments[i].written ? array.mutable_bytes()
                                      : const_cast<char*>(array.bytes().data());
    tensors.push_back({data, static_cast<int32_t>(array.dtype()),
                       static_cast<int32_t>(array.shape().size()),
                       array.shape().data()});
  }
  return tensors;
}

}  // namespace

absl::StatusOr<Program> Program::Compile(Sdfg sdfg,
                                         const CompileOptions& options) {
  // Better to hear this before the compilation than after it.
  if (options.target == TargetKind::kCuda) {
    RETURN_IF_ERROR(DeviceArchitecture().status());
  }
  ASSIGN_OR_RETURN(const CompiledLibrary compiled,
                   polyloom::Compile(std::move(sdfg), options));
  return Load(compiled);
}

absl::StatusOr<Program> Program::Load(const CompiledLibrary& compiled) {
  ASSIGN_OR_RETURN(const Descriptor weights,
                   At("cannot hold the weights",
                      TemporaryFile(compiled.generated.weights.Pieces())));
  return Load(compiled.binary, weights.path());
}

absl::StatusOr<Program> Program::Load(std::string_view binary,
                                      const std::string& weights_path) {
  ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::FromBytes(binary));
  ASSIGN_OR_RETURN(const polyloom_description* description, Describe(library));
  return Create(std::move(library), description, weights_path);
}

absl::StatusOr<Program> Program::Open(const std::string& path) {
  absl::StatusOr<Program> program = TryOpen(path);
  if (program.ok()) return program;
  // A compile may have been replacing the files.
  const absl::StatusOr<FileLock> lock = FileLock::Take(path);
  return TryOpen(path);
}

absl::StatusOr<Program> Program::TryOpen(const std::string& path) {
  // By its path, the loader would give an earlier version that is still open.
  ASSIGN_OR_RETURN(const std::string binary, ReadFile(path));
  ASSIGN_OR_RETURN(SharedLibrary library,
                   At(path, SharedLibrary::FromBytes(binary)));
  ASSIGN_OR_RETURN(const polyloom_description* description,
                   At(path, Describe(library)));
  std::filesystem::path weights = path;
  weights.replace_filename(description->weights_file);
  return At(path, Create(std::move(library), description, weights));
}

absl::StatusOr<Program> Program::Create(SharedLibrary library,
                                        const polyloom_description* description,
                                        const std::string& weights_path) {
  polyloom_model* model = nullptr;
  RETURN_IF_ERROR(Invoke(description->create, weights_path.c_str(), &model));
  return Program(std::move(library), description,
                 Model(model, description->destroy));
}

absl::Span<const polyloom_argument> Program::inputs() const {
  return {description_->arguments,
          static_cast<size_t>(description_->input_count)};
}

absl::Span<const polyloom_argument> Program::outputs() const {
  return {inputs().end(), static_cast<size_t>(description_->output_count)};
}

absl::Status Program::SetThreads(int threads) {
  return Invoke(description_->set_threads, model_.get(), threads);
}

void Program::BorrowThreads(bool borrows) const {
  if (has_own_threads()) borrow_threads_(borrows);
}

absl::StatusOr<Array> Program::InitialState(size_t input) const {
  if (input >= inputs().size()) return Invalid("there is no input ", input);
  const polyloom_argument& state = inputs()[input];
  ASSIGN_OR_RETURN(
      Array array,
      Array::Create(static_cast<DType>(state.dtype),
                    {state.typical_shape, state.typical_shape + state.rank}));
  RETURN_IF_ERROR(Invoke(description_->initial_state, model_.get(),
                         static_cast<int32_t>(input), array.mutable_bytes()));
  return array;
}

std::vector<Array> Program::RandomInputs(uint64_t seed) const {
  std::vector<Array> arrays;
  for (const polyloom_argument& input : inputs()) {
    arrays.push_back(input.is_state
                         ? InitialState(arrays.size()).value()
                         : RandomArray(static_cast<DType>(input.dtype),
                                       {input.typical_shape,
                                        input.typical_shape + input.rank},
                                       seed++));
  }
  return arrays;
}

absl::StatusOr<std::vector<Array>> Program::Run(
    absl::Span<Array> inputs) const {
  ASSIGN_OR_RETURN(std::vector<Array> results, AllocateOutputs(inputs));
  std::vector<int64_t> sizes(TotalRank(outputs()));
  RETURN_IF_ERROR(Run(inputs, absl::MakeSpan(results), sizes.data()));
  for (auto next = sizes.begin(); Array& result : results) {
    const auto first = std::exchange(next, next + std::ssize(result.shape()));
    ASSIGN_OR_RETURN(result, Shrink(result, {first, next}));
  }
  return results;
}

absl::StatusOr<std::vector<Array>> Program::AllocateOutputs(
    absl::Span<Array> inputs) const {
  ASSIGN_OR_RETURN(const Tensors given,
                   Borrow(inputs, this->inputs(), "inputs"));
  std::vector<std::vector<int64_t>> shapes;
  std::vector<int64_t*> places;
  for (const polyloom_argument& output : outputs()) {
    places.push_back(shapes.emplace_back(output.rank).data());
  }
  RETURN_IF_ERROR(OutputShapes(given, places.data()));
  std::vector<Array> results;
  for (size_t i = 0; i < shapes.size(); ++i) {
    ASSIGN_OR_RETURN(
        results.emplace_back(),
        Array::Create(static_cast<DType>(outputs()[i].dtype), shapes[i]));
  }
  return results;
}

absl::Status Program::Run(absl::Span<Array> inputs,
                          absl::Span<Array> outputs) const {
  absl::InlinedVector<int64_t, 32> sizes(TotalRank(this->outputs()));
  return Run(inputs, outputs, sizes.data());
}

absl::Status Program::Run(absl::Span<Array> inputs, absl::Span<Array> outputs,
                          int64_t* sizes) const {
  ASSIGN_OR_RETURN(const Tensors given,
                   Borrow(inputs, this->inputs(), "inputs"));
  ASSIGN_OR_RETURN(Tensors results,
                   Borrow(outputs, this->outputs(), "outputs"));
  for (size_t i = 0; i < results.size(); sizes += this->outputs()[i++].rank) {
    results[i].actual_shape = sizes;
  }
  return Run(given, results);
}

absl::Status Program::OutputShapes(absl::Span<const polyloom_tensor> inputs,
                                   int64_t* const* shapes) const {
  RETURN_IF_ERROR(CheckCount(inputs.size(), this->inputs(), "inputs"));
  return Invoke(description_->output_shapes, model_.get(), inputs.data(),
                shapes);
}

absl::Status Program::Run(absl::Span<const polyloom_tensor> inputs,
                          absl::Span<const polyloom_tensor> outputs) const {
  RETURN_IF_ERROR(CheckCount(inputs.size(), this->inputs(), "inputs"));
  RETURN_IF_ERROR(CheckCount(outputs.size(), this->outputs(), "outputs"));
  return Invoke(description_->run, model_.get(), inputs.data(), outputs.data());
}

absl::Status Program::RunOnDevice(absl::Span<const polyloom_tensor> inputs,
                                  absl::Span<const polyloom_tensor> outputs,
                                  void* stream,
                                  absl::Span<char> workspace) const {
  if (!on_gpu()) return Invalid("the model was compiled for the CPU");
  RETURN_IF_ERROR(CheckCount(inputs.size(), this->inputs(), "inputs"));
  RETURN_IF_ERROR(CheckCount(outputs.size(), this->outputs(), "outputs"));
  if (!workspace.empty() && run_in_workspace_ != nullptr) {
    return Invoke(run_in_workspace_, model_.get(), inputs.data(),
                  outputs.data(), stream, workspace.data(),
                  std::ssize(workspace));
  }
  return Invoke(description_->run_on_device, model_.get(), inputs.data(),
                outputs.data(), stream);
}

absl::StatusOr<int64_t> Program::WorkspaceBytes(
    absl::Span<const polyloom_tensor> inputs) const {
  RETURN_IF_ERROR(CheckCount(inputs.size(), this->inputs(), "inputs"));
  int64_t bytes = 0;
  if (workspace_bytes_ != nullptr) {
    RETURN_IF_ERROR(Invoke(workspace_bytes_, inputs.data(), &bytes));
  }
  return bytes;
}

}  // namespace polyloom
