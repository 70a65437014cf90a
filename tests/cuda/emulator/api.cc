#include "tests/cuda/emulator/api.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

namespace polyloom::emulator {
namespace {

std::mutex call_mutex;

// FAIL is a function's name, or the number of a call since it was set.
bool MustFail(std::string_view function) {
  static absl::NoDestructor<std::string> counted;
  static int64_t count = 0;
  const std::string wanted = Setting("FAIL").value_or("");
  if (wanted != *counted) count = 0;
  *counted = wanted;
  return wanted == function || wanted == absl::StrCat(++count);
}

}  // namespace

std::optional<std::string> Setting(std::string_view name) {
  const char* value =
      std::getenv(absl::StrCat("POLYLOOM_EMULATOR_", name).c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

int64_t Setting(std::string_view name, int64_t fallback) {
  const std::optional<std::string> value = Setting(name);
  return value ? std::stoll(*value) : fallback;
}

void Trace(std::string_view line) {
  const std::optional<std::string> path = Setting("TRACE");
  if (!path) return;
  std::FILE* file = std::fopen(path->c_str(), "a");
  if (file == nullptr) return Complain(absl::StrCat("cannot write ", *path));
  std::fputs(absl::StrCat(line, "\n").c_str(), file);
  std::fclose(file);
}

void Complain(std::string_view message) {
  std::fputs(absl::StrCat("CUDA emulator: ", message, "\n").c_str(), stderr);
}

Call::Call(std::string_view function)
    : lock_(call_mutex), must_fail_(MustFail(function)) {
  Trace(function);
}

Context& PrimaryContext(CUdevice device) {
  static Context contexts[kMostDevices];
  return contexts[device];
}

// For the setting SABOTAGE.
extern "C" void emulator_take_microseconds(int count) {
  PrimaryContext(CurrentDevice()).duration = count;
}

extern "C" int64_t emulator_microseconds() {
  return PrimaryContext(CurrentDevice()).microseconds;
}

std::vector<CUdevice>& ContextStack() {
  // Never destroyed, since a library may still release its context at exit.
  thread_local absl::NoDestructor<std::vector<CUdevice>> stack;
  return *stack;
}

CUdevice CurrentDevice() {
  return ContextStack().empty() ? 0 : ContextStack().back();
}

CUresult CheckContext() {
  const Context& context = PrimaryContext(CurrentDevice());
  if (ContextStack().empty() || context.references == 0) {
    return Refuse(CUDA_ERROR_INVALID_CONTEXT, "no live context is current");
  }
  return context.fault;
}

}  // namespace polyloom::emulator
