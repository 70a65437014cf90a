#ifndef POLYLOOM_TESTS_CODEGEN_TESTING_H_
#define POLYLOOM_TESTS_CODEGEN_TESTING_H_

// Builds and runs printed code. Any warning in its C is an error.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/cuda/options.h"
#include "codegen/library/abi.h"
#include "codegen/library/source.h"
#include "compiler/native/shared_library.h"
#include "gtest/gtest.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Whether $CODEGEN_TARGET is "cuda", for which the test needs the emulator.
bool TestsCuda();

struct TestOptions {
  std::string name = "model";
  bool strict = false;
  bool cuda = TestsCuda();
  int64_t most_blocks = cuda::Options().most_blocks;
};

absl::StatusOr<library::Source> Print(const Sdfg& sdfg,
                                      const TestOptions& options = {});

// The valid graph that `text` describes.
Sdfg Parse(std::string_view text);
std::string SourceOf(const Sdfg& sdfg, const TestOptions& options = {});
int CountOf(std::string_view part, std::string_view text);

polyloom_tensor TensorOf(Array& array);

// A graph's library, with a model that runs even small kernels on three
// threads.
class TestLibrary {
 public:
  explicit TestLibrary(const Sdfg& sdfg, const TestOptions& options = {});
  TestLibrary(const TestLibrary&) = delete;
  TestLibrary& operator=(const TestLibrary&) = delete;
  ~TestLibrary();

  const polyloom_description* operator->() const { return description_; }
  polyloom_model* model() const { return model_; }
  const SharedLibrary& library() const { return library_; }
  const std::string& weights_path() const { return weights_path_; }

 private:
  struct Built {
    library::Source source;
    std::string binary;
  };
  static Built Build(const Sdfg& sdfg, const TestOptions& options);

  Built built_;
  SharedLibrary library_;
  const polyloom_description* description_;
  std::string weights_path_;
  polyloom_model* model_ = nullptr;
};

// Whether the printed code gives the interpreter's outputs and changed inputs:
// to `tolerance`, or if that is 0, with the same bits in all but NaNs.
testing::AssertionResult MatchesInterpreter(const Sdfg& sdfg,
                                            std::vector<Array> inputs,
                                            double tolerance = 0,
                                            const TestOptions& options = {});
// The same on random inputs.
testing::AssertionResult MatchesInterpreter(const Sdfg& sdfg,
                                            double tolerance = 0,
                                            const TestOptions& options = {});

}  // namespace polyloom

#endif  // POLYLOOM_TESTS_CODEGEN_TESTING_H_
