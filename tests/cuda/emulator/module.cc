#include "tests/cuda/emulator/module.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/device_inc.h"
#include "tests/cuda/emulator/instructions_inc.h"
#include "tests/cuda/emulator/kernel_h.h"

namespace polyloom::emulator {
namespace {

namespace fs = std::filesystem;

// Puts `extern __shared__` arrays at the block's shared memory, and exports
// each kernel. Both are declared from the start of a line.
std::string ForHost(std::string_view source) {
  std::string text =
      absl::StrCat(kKernelH, kDeviceInc, kInstructionsInc, "#line 1\n");
  std::string exports;
  for (const std::string_view line : absl::StrSplit(source, '\n')) {
    if (absl::StripLeadingAsciiWhitespace(line).starts_with(
            "extern __shared__")) {
      text +=
          absl::StrReplaceAll(line, {{"[]", "[] asm(\"emulator_shared\")"}});
    } else {
      text += line;
    }
    text += '\n';
    if (!line.starts_with("extern \"C\" __global__ void")) continue;
    std::string_view rest = source.substr(line.data() - source.data());
    rest =
        absl::StripLeadingAsciiWhitespace(rest.substr(rest.find("void") + 4));
    std::string_view bounds = "1024";
    if (absl::ConsumePrefix(&rest, "__launch_bounds__(")) {
      bounds = rest.substr(0, rest.find_first_of(",)"));
      rest.remove_prefix(rest.find(')') + 1);
    }
    absl::StrAppend(&exports, "POLYLOOM_EXPORT_KERNEL(",
                    rest.substr(0, rest.find('(')), ", ", bounds, ")\n");
  }
  return text + exports;
}

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// The library that holds this code, and with it the hooks.
std::string OwnPath() {
  Dl_info info;
  CHECK(dladdr(reinterpret_cast<void*>(&OwnPath), &info) != 0);
  return info.dli_fname;
}

bool Run(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  pid_t process = 0;
  CHECK_EQ(posix_spawn(&process, arguments[0], &actions, nullptr,
                       arguments.data(), environ),
           0);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  PCHECK(waitpid(process, &status, 0) == process);
  return status == 0;
}

}  // namespace

absl::StatusOr<std::string> CompileForHost(std::string_view source) {
  std::string name = fs::temp_directory_path() / "emulator-XXXXXX";
  PCHECK(mkdtemp(name.data()) != nullptr);
  const fs::path folder = name;
  const absl::Cleanup remove = [&] { fs::remove_all(folder); };
  std::ofstream(folder / "module.cc") << ForHost(source);
  // Unoptimized, each access in the source is made, and so checked.
  // clang-format off
  const bool is_compiled = Run({
      POLYLOOM_CLANG, "--no-default-config", "-std=c++17", "-nostdinc", "-w",
      absl::StrCat("-O", Setting("OPTIMIZE", 0)), "-march=native", "-fPIC",
      "-fvisibility=hidden", "-fno-exceptions", "-fno-math-errno",
      "-fno-strict-aliasing", "-fno-vectorize", "-fno-slp-vectorize",
      // Undefined floats are NaN.
      "-ftrivial-auto-var-init=pattern",
      "-fsanitize=thread,array-bounds",
      "-fsanitize=integer-divide-by-zero,float-cast-overflow",
      "-fsanitize-undefined-strip-path-components=-1",
      "-fno-sanitize-thread-func-entry-exit", "-fno-sanitize-link-runtime",
      "-mllvm", "-tsan-instrument-read-before-write",
      "-mllvm", "-tsan-distinguish-volatile",
      "-shared", "-nostdlib", "-fuse-ld=lld", folder / "module.cc", OwnPath(),
      "-o", folder / "module.so"}, folder / "log");
  // clang-format on
  if (!is_compiled) return absl::InvalidArgumentError(ReadFile(folder / "log"));
  return ReadFile(folder / "module.so");
}

std::string MakeImage(std::string_view object, int architecture, bool is_ptx) {
  return absl::StrCat("emulated ", is_ptx ? "ptx " : "cubin ", architecture,
                      " ", absl::Base64Escape(object));
}

int Architecture(CUdevice device) {
  const int64_t first = Setting("ARCHITECTURE", 80);
  return static_cast<int>(device == 0 ? first
                                      : Setting("SECOND_ARCHITECTURE", first));
}

CUresult Module::Load(const char* image, std::shared_ptr<Module>* module) {
  const std::vector<std::string_view> words = absl::StrSplit(image, ' ');
  std::string object;
  int built_for = 0;
  if (words.size() != 4 || words[0] != "emulated" ||
      !absl::SimpleAtoi(words[2], &built_for) ||
      !absl::Base64Unescape(words[3], &object)) {
    return Refuse(CUDA_ERROR_INVALID_IMAGE,
                  "the image is not from the emulator's NVRTC");
  }
  // A cubin runs within its major version, and PTX on any later device.
  if (built_for > Architecture() ||
      (words[1] == "cubin" && built_for / 10 != Architecture() / 10)) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  Module& loaded = *(*module = std::make_shared<Module>());
  loaded.file_ = memfd_create("module", MFD_CLOEXEC);
  PCHECK(write(loaded.file_, object.data(), object.size()) ==
         std::ssize(object));
  loaded.library_ =
      dlopen(absl::StrCat("/proc/self/fd/", loaded.file_).c_str(), RTLD_NOW);
  if (loaded.library_ == nullptr) {
    return Refuse(CUDA_ERROR_INVALID_IMAGE, dlerror());
  }
  const link_map* map = nullptr;
  CHECK_EQ(dlinfo(loaded.library_, RTLD_DI_LINKMAP, static_cast<void*>(&map)),
           0);
  loaded.region_ = {reinterpret_cast<char*>(map->l_addr), object.size()};
  return CUDA_SUCCESS;
}

Module::~Module() {
  if (library_ != nullptr) dlclose(library_);
  close(file_);
}

const Kernel* Module::Find(const std::string& name) const {
  return static_cast<const Kernel*>(
      dlsym(library_, ("kernel_" + name).c_str()));
}

CUresult GetFunction(const std::shared_ptr<Module>& module, const char* name,
                     CUfunction* function) {
  const Kernel* kernel = module->Find(name);
  if (kernel == nullptr) {
    return Refuse(CUDA_ERROR_NOT_FOUND, "there is no kernel ", name);
  }
  *function = reinterpret_cast<CUfunction>(new Function{module, kernel});
  return CUDA_SUCCESS;
}

}  // namespace polyloom::emulator
