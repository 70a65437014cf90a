#include "tests/codegen/testing.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <ios>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "codegen/cuda/generate.h"
#include "codegen/library/faults.h"
#include "codegen/openmp/generate.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/native/build_library.h"
#include "passes/gpu/lower_to_threads.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

absl::StatusOr<cuda::Generated> PrintCuda(Sdfg sdfg,
                                          const TestOptions& options) {
  library::EndLoopsAtFaults(sdfg, library::Device::kGpu);
  gpu::LowerToThreads(sdfg);
  return cuda::Generate(sdfg, {.name = options.name,
                               .strict = options.strict,
                               .most_blocks = options.most_blocks});
}

std::string BuildC(const std::string& source) {
  const auto binary = BuildSharedLibrary(
      "#pragma clang diagnostic error \"-Wall\"\n"
      "#pragma clang diagnostic error \"-Wextra\"\n"
      "#define PL_LEAST_SHARE 1\n" +
      source);
  CHECK_OK(binary);
  return *binary;
}

std::vector<polyloom_tensor> TensorsOf(std::vector<Array>& arrays) {
  std::vector<polyloom_tensor> tensors;
  tensors.reserve(arrays.size());
  for (Array& array : arrays) tensors.push_back(TensorOf(array));
  return tensors;
}

}  // namespace

bool TestsCuda() {
  const char* target = std::getenv("CODEGEN_TARGET");
  return target != nullptr && std::string_view(target) == "cuda";
}

absl::StatusOr<library::Source> Print(const Sdfg& sdfg,
                                      const TestOptions& options) {
  if (!options.cuda) {
    return openmp::Generate(sdfg,
                            {.name = options.name, .strict = options.strict});
  }
  ASSIGN_OR_RETURN(const cuda::Generated generated, PrintCuda(sdfg, options));
  return generated.library;
}

Sdfg Parse(std::string_view text) {
  const absl::StatusOr<Sdfg> sdfg = ParseText(text);
  CHECK_OK(sdfg);
  CHECK_OK(Validate(*sdfg));
  return *sdfg;
}

std::string SourceOf(const Sdfg& sdfg, const TestOptions& options) {
  return Print(sdfg, options).value().source;
}

int CountOf(std::string_view part, std::string_view text) {
  const std::vector<std::string_view> between = absl::StrSplit(text, part);
  return static_cast<int>(between.size()) - 1;
}

polyloom_tensor TensorOf(Array& array) {
  void* data = array.mutable_bytes();
  return {data, static_cast<int32_t>(array.dtype()),
          static_cast<int32_t>(array.shape().size()), array.shape().data()};
}

TestLibrary::Built TestLibrary::Build(const Sdfg& sdfg,
                                      const TestOptions& options) {
  if (!options.cuda) {
    const library::Source source = Print(sdfg, options).value();
    return {source, BuildC(source.source)};
  }
  const cuda::Generated generated = PrintCuda(sdfg, options).value();
  const auto image = CompileKernels(generated.device, generated.architecture);
  CHECK_OK(image);
  return {generated.library, BuildC(generated.WithImage(*image))};
}

TestLibrary::TestLibrary(const Sdfg& sdfg, const TestOptions& options)
    : built_(Build(sdfg, options)),
      library_(SharedLibrary::FromBytes(built_.binary).value()),
      description_(
          library_.Find<const polyloom_description*()>("polyloom_describe")
              .value()()),
      weights_path_(testing::TempDir() + built_.source.weights_file) {
  std::ofstream file(weights_path_, std::ios::binary);
  for (const std::string_view piece : built_.source.weights.Pieces())
    file << piece;
  file.close();
  polyloom_error error;
  CHECK(description_->create(weights_path_.c_str(), &model_, &error) ==
        POLYLOOM_OK)
      << error.message;
  CHECK(description_->set_threads(model_, 3, nullptr) == POLYLOOM_OK);
}

TestLibrary::~TestLibrary() { description_->destroy(model_); }

testing::AssertionResult MatchesInterpreter(const Sdfg& sdfg,
                                            std::vector<Array> inputs,
                                            double tolerance,
                                            const TestOptions& options) {
  std::vector<Array> changed = inputs;
  auto expected = Interpret(sdfg, absl::MakeSpan(changed));
  if (!expected.ok()) return testing::AssertionFailure() << expected.status();
  std::vector<Array> actual;
  for (const Array& output : *expected) {
    // So that an element that is not written shows.
    actual.push_back(RandomArray(output.dtype(), output.shape(), /*seed=*/99));
  }
  const TestLibrary library(sdfg, options);
  polyloom_error error;
  if (library->run(library.model(), TensorsOf(inputs).data(),
                   TensorsOf(actual).data(), &error) != POLYLOOM_OK) {
    return testing::AssertionFailure() << error.message;
  }
  actual.insert(actual.end(), inputs.begin(), inputs.end());
  expected->insert(expected->end(), changed.begin(), changed.end());
  if (tolerance > 0) return AllClose(actual, *expected, tolerance);

  std::vector<ContainerId> ids = sdfg.Outputs();
  for (const ContainerId id : sdfg.Inputs()) ids.push_back(id);
  for (size_t i = 0; i < ids.size(); ++i) {
    for (int64_t j = 0; j < actual[i].size(); ++j) {
      if (actual[i].At(j) == (*expected)[i].At(j)) continue;
      return testing::AssertionFailure()
             << sdfg[ids[i]].name << "[" << j << "] is "
             << actual[i].At(j).ToString() << ", not "
             << (*expected)[i].At(j).ToString();
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult MatchesInterpreter(const Sdfg& sdfg, double tolerance,
                                            const TestOptions& options) {
  return MatchesInterpreter(sdfg, RandomInputs(sdfg, /*seed=*/1), tolerance,
                            options);
}

}  // namespace polyloom
