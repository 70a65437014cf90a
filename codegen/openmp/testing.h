#ifndef POLYLOOM_CODEGEN_OPENMP_TESTING_H_
#define POLYLOOM_CODEGEN_OPENMP_TESTING_H_

// Builds and runs printed code. Any warning in it is an error.

#include <string>
#include <string_view>
#include <vector>

#include "codegen/openmp/abi.h"
#include "codegen/openmp/generate.h"
#include "compiler/native/shared_library.h"
#include "gtest/gtest.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

// The valid graph that `text` describes.
Sdfg Parse(std::string_view text);
std::string SourceOf(const Sdfg& sdfg, const Options& options = {});
int CountOf(std::string_view part, std::string_view text);

polyloom_tensor TensorOf(Array& array);

// A graph's library, with a model that runs on three threads.
class TestLibrary {
 public:
  explicit TestLibrary(const Sdfg& sdfg, const Options& options = {});
  TestLibrary(const TestLibrary&) = delete;
  TestLibrary& operator=(const TestLibrary&) = delete;
  ~TestLibrary();

  const polyloom_description* operator->() const { return description_; }
  polyloom_model* model() const { return model_; }
  const std::string& weights_path() const { return weights_path_; }

 private:
  LibrarySource source_;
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
                                            const Options& options = {});
// The same on random inputs.
testing::AssertionResult MatchesInterpreter(const Sdfg& sdfg,
                                            double tolerance = 0,
                                            const Options& options = {});

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_TESTING_H_
