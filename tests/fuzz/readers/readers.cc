// A libFuzzer target for each reader. --reader=NAME chooses one. Any status is
// fine; a finding is a crash, a sanitizer's report, a hang or a huge
// allocation.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "codegen/library/abi.h"
#include "compiler/cli/npy.h"
#include "compiler/mapped_file.h"
#include "compiler/tune/recipes.h"
#include "frontends/onnx/import_onnx.h"
#include "frontends/torch/import_pt2.h"
#include "frontends/torch/pt2/size_expression.h"
#include "sdfg/io/json.h"
#include "sdfg/validate/validate.h"
#include "zip.h"

namespace polyloom {
namespace {

Descriptor FileOf(std::string_view bytes) {
  return TemporaryFile({bytes}).value();
}

void ReadGraph(std::string_view bytes) {
  const absl::StatusOr<Sdfg> sdfg = FromJson(bytes);
  if (sdfg.ok() && Validate(*sdfg).ok()) {
    CHECK(FromJson(ToJson(*sdfg)).value() == *sdfg);
  }
}

// Hardly any mutation of a zip file would get past its checksums. So the input
// is the entries, each "\n@@NAME\n" and its contents.
void ReadPt2(std::string_view bytes) {
  zip_source_t* buffer = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(buffer);
  zip_t* archive = zip_open_from_source(buffer, ZIP_TRUNCATE, nullptr);
  for (const std::string_view entry : absl::StrSplit(bytes, "\n@@")) {
    const std::pair<std::string, std::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits('\n', 1));
    const auto& [name, contents] = parts;
    zip_source_t* source =
        zip_source_buffer(archive, contents.data(), contents.size(), 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), source, 0);
    if (index < 0) {
      zip_source_free(source);
    } else {
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    }
  }
  if (zip_close(archive) != 0) zip_discard(archive);
  zip_stat_t stat;
  if (zip_source_stat(buffer, &stat) == 0 && zip_source_open(buffer) == 0) {
    std::string zip(stat.size, '\0');
    zip_source_read(buffer, zip.data(), zip.size());
    ImportPt2(FileOf(zip).path()).IgnoreError();
  }
  zip_source_free(buffer);
}

void ReadSize(std::string_view text) {
  const auto lookup = [](std::string_view name) -> absl::StatusOr<SymInt> {
    return SymInt(Symbol{std::string(name), {2, 1 << 20}});
  };
  torch::ParseSize(text, lookup).IgnoreError();
  torch::ParseCondition(text, lookup).IgnoreError();
}

void ReadOnnx(std::string_view bytes) { ImportOnnxBytes(bytes).IgnoreError(); }

void ReadNpy(std::string_view bytes) {
  const absl::StatusOr<Array> array = ParseNpy(bytes);
  if (array.ok()) CHECK(ParseNpy(ToNpy(*array)).value() == *array);
}

const polyloom_description* OpenSample() {
  void* library = dlopen("./sample.so", RTLD_NOW);
  CHECK(library != nullptr) << dlerror();
  return reinterpret_cast<const polyloom_description* (*)()>(
      dlsym(library, "polyloom_describe"))();
}

// The reader is in a generated library, which takes just one file.
void ReadWeights(std::string_view bytes) {
  static const polyloom_description* const kSample = OpenSample();
  static std::string& accepted = *new std::string;
  polyloom_model* model = nullptr;
  polyloom_error error;
  if (kSample->create(FileOf(bytes).path().c_str(), &model, &error) ==
      POLYLOOM_OK) {
    CHECK(accepted.empty() || accepted == bytes);
    accepted = bytes;
  }
  kSample->destroy(model);
}

void ReadTuning(std::string_view text) {
  const absl::StatusOr<Recipes> recipes = ParseRecipes(text);
  if (!recipes.ok()) return;
  CHECK(ParseRecipes(ToJson(*recipes)).value() == *recipes);
  for (const auto& [key, recipe] : *recipes) {
    RecipeKey near = key;
    if (!near.sizes.empty()) near.sizes.front() = 100;
    ChoiceFor(*recipes, near);
  }
}

using Reader = void (*)(std::string_view);
Reader reader = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::map<std::string_view, Reader> readers = {
      {"graph", ReadGraph},   {"npy", ReadNpy},   {"onnx", ReadOnnx},
      {"pt2", ReadPt2},       {"size", ReadSize}, {"weights", ReadWeights},
      {"recipes", ReadTuning}};
  for (int i = 1; i < *count; ++i) {
    std::string_view argument = (*arguments)[i];
    if (absl::ConsumePrefix(&argument, "--reader=")) {
      reader = readers.at(argument);
    }
  }
  CHECK(reader != nullptr) << "--reader=NAME is missing";
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  reader({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace polyloom
