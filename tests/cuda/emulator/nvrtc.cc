// Stands in for libnvrtc.

#include <nvrtc.h>

#include <cstddef>
#include <cstring>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "codegen/library/digest.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/module.h"
#include "tests/cuda/emulator/sabotage.h"

struct _nvrtcProgram {  // NOLINT(readability-identifier-naming)
  std::string source;
  std::string log;
  std::string cubin;
  std::string ptx;
};

namespace polyloom::emulator {
namespace {

// For the real toolkit to compile later.
void Keep(const std::string& source) {
  if (const std::optional<std::string> folder = Setting("SOURCES")) {
    std::ofstream(absl::StrCat(*folder, "/", Digest(source), ".cu")) << source;
  }
}

nvrtcResult GiveSize(const char* function, const std::string& text,
                     size_t* size) {
  if (Call(function).must_fail()) return NVRTC_ERROR_INTERNAL_ERROR;
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult Give(const char* function, const std::string& text, char* buffer) {
  if (Call(function).must_fail()) return NVRTC_ERROR_INTERNAL_ERROR;
  std::memcpy(buffer, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
    case NVRTC_SUCCESS:
      return "NVRTC_SUCCESS";
    case NVRTC_ERROR_INVALID_OPTION:
      return "NVRTC_ERROR_INVALID_OPTION";
    case NVRTC_ERROR_COMPILATION:
      return "NVRTC_ERROR_COMPILATION";
    default:
      return "NVRTC_ERROR_INTERNAL_ERROR";
  }
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source,
                               const char* /*name*/, int header_count,
                               const char* const* /*headers*/,
                               const char* const* /*header_names*/) {
  if (Call(__func__).must_fail()) return NVRTC_ERROR_INTERNAL_ERROR;
  if (header_count != 0) {
    return Refuse(NVRTC_ERROR_INVALID_INPUT, "headers are not emulated");
  }
  *program = new _nvrtcProgram{.source = source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                const char* const* options) {
  constexpr int kOldest = 75;
  constexpr int kNewest = 121;
  if (Call(__func__).must_fail()) return NVRTC_ERROR_INTERNAL_ERROR;
  int architecture = kOldest;
  bool is_specific = false;
  for (int i = 0; i < option_count; ++i) {
    std::string_view option = options[i];
    // Code for sm_90a runs on sm_90, and on no other GPU.
    is_specific |=
        option.ends_with("sm_90a") && absl::ConsumeSuffix(&option, "a");
    const bool is_known = absl::ConsumePrefix(&option, "--gpu-architecture=sm_")
                              ? absl::SimpleAtoi(option, &architecture) &&
                                    architecture >= kOldest &&
                                    architecture <= kNewest
                              : option == "--std=c++17";
    if (!is_known) {
      program->log = absl::StrCat("nvrtc: error: invalid option ", options[i]);
      return NVRTC_ERROR_INVALID_OPTION;
    }
  }
  if (!is_specific && absl::StrContains(program->source, "wgmma.mma_async")) {
    program->log = "ptxas error: wgmma needs sm_90a";
    return NVRTC_ERROR_COMPILATION;
  }
  Keep(program->source);
  const absl::StatusOr<std::string> object =
      CompileForHost(Sabotaged(program->source));
  if (!object.ok()) {
    program->log = object.status().message();
    return NVRTC_ERROR_COMPILATION;
  }
  program->cubin = MakeImage(*object, architecture, /*is_ptx=*/false);
  program->ptx = MakeImage(*object, architecture, /*is_ptx=*/!is_specific);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return GiveSize(__func__, program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return Give(__func__, program->log, log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return GiveSize(__func__, program->cubin, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return Give(__func__, program->cubin, cubin);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return GiveSize(__func__, program->ptx, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* ptx) {
  return Give(__func__, program->ptx, ptx);
}

}  // extern "C"

}  // namespace polyloom::emulator
