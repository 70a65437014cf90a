#include "compiler/program.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "compiler/files.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

static_assert(POLYLOOM_BOOL == static_cast<int>(DType::kBool) &&
              POLYLOOM_FLOAT64 == static_cast<int>(DType::kFloat64));

using Tensors = absl::InlinedVector<polyloom_tensor, 8>;

// Calls a function of the library, whose last parameter is for the error.
template <typename Function, typename... Arguments>
absl::Status Invoke(Function function, Arguments... arguments) {
  polyloom_error error;
  const polyloom_status status = function(arguments..., &error);
  if (status == POLYLOOM_OK) return absl::OkStatus();
  return {status == POLYLOOM_OUT_OF_MEMORY
              ? absl::StatusCode::kResourceExhausted
              : absl::StatusCode::kInvalidArgument,
          error.message};
}

absl::StatusOr<const polyloom_description*> Describe(
    const SharedLibrary& library) {
  const auto describe =
      library.Find<const polyloom_description*()>("polyloom_describe");
  if (!describe.ok()) return Invalid("not a library that Polyloom compiled");
  const polyloom_description* description = (*describe)();
  if (description->abi_version != POLYLOOM_ABI_VERSION) {
    return Unsupported("compiled by an incompatible version of Polyloom");
  }
  return description;
}

absl::StatusOr<Tensors> Borrow(absl::Span<Array> arrays,
                               absl::Span<const polyloom_argument> arguments,
                               std::string_view kind) {
  if (arrays.size() != arguments.size()) {
    return Invalid("the model has ", arguments.size(), " ", kind, ", not ",
                   arrays.size());
  }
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
  ASSIGN_OR_RETURN(const CompiledLibrary compiled,
                   polyloom::Compile(std::move(sdfg), options));
  return Load(compiled);
}

absl::StatusOr<Program> Program::Load(const CompiledLibrary& compiled) {
  ASSIGN_OR_RETURN(SharedLibrary library,
                   SharedLibrary::FromBytes(compiled.binary));
  ASSIGN_OR_RETURN(const polyloom_description* description, Describe(library));
  const int weights = memfd_create("weights", MFD_CLOEXEC);
  if (weights < 0) return absl::ErrnoToStatus(errno, "cannot hold the weights");
  const absl::Cleanup closer = [&] { close(weights); };
  RETURN_IF_ERROR(At("cannot hold the weights",
                     WriteTo(weights, compiled.generated.weights.Pieces())));
  return Create(std::move(library), description,
                absl::StrCat("/proc/self/fd/", weights));
}

absl::StatusOr<Program> Program::Open(const std::string& path) {
  ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(path));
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

std::vector<Array> Program::RandomInputs(uint64_t seed) const {
  std::vector<Array> arrays;
  for (const polyloom_argument& input : inputs()) {
    arrays.push_back(RandomArray(
        static_cast<DType>(input.dtype),
        {input.typical_shape, input.typical_shape + input.rank}, seed++));
  }
  return arrays;
}

absl::StatusOr<std::vector<Array>> Program::Run(
    absl::Span<Array> inputs) const {
  ASSIGN_OR_RETURN(const Tensors given,
                   Borrow(inputs, this->inputs(), "inputs"));
  std::vector<std::vector<int64_t>> shapes;
  std::vector<int64_t*> places;
  for (const polyloom_argument& output : outputs()) {
    places.push_back(shapes.emplace_back(output.rank).data());
  }
  RETURN_IF_ERROR(Invoke(description_->output_shapes, model_.get(),
                         given.data(), places.data()));
  std::vector<Array> results;
  for (size_t i = 0; i < shapes.size(); ++i) {
    ASSIGN_OR_RETURN(
        results.emplace_back(),
        Array::Create(static_cast<DType>(outputs()[i].dtype), shapes[i]));
  }
  RETURN_IF_ERROR(Run(inputs, absl::MakeSpan(results)));
  return results;
}

absl::Status Program::Run(absl::Span<Array> inputs,
                          absl::Span<Array> outputs) const {
  ASSIGN_OR_RETURN(const Tensors given,
                   Borrow(inputs, this->inputs(), "inputs"));
  ASSIGN_OR_RETURN(const Tensors results,
                   Borrow(outputs, this->outputs(), "outputs"));
  return Invoke(description_->run, model_.get(), given.data(), results.data());
}

}  // namespace polyloom
