#include "compiler/native/compile_object.h"

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "clang/Basic/Diagnostic.h"
#include "clang/Basic/DiagnosticIDs.h"
#include "clang/Basic/DiagnosticOptions.h"
#include "clang/CodeGen/CodeGenAction.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/CompilerInvocation.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "compiler/native/stdbool_h.h"
#include "compiler/native/stddef_h.h"
#include "compiler/native/stdint_h.h"
#include "llvm/ADT/IntrusiveRefCntPtr.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/Support/raw_ostream.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr char kSourceName[] = "source.c";

void InitializeBackends() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();  // For inline assembly.
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
}

// The only files that Clang gets to see.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> Files(std::string_view source) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const char* path, std::string_view text) {
    files->addFile(path, /*ModificationTime=*/0,
                   llvm::MemoryBuffer::getMemBufferCopy(text));
  };
  files->setCurrentWorkingDirectory("/");
  add(kSourceName, source);
  add("include/stdbool.h", kStdboolH);
  add("include/stddef.h", kStddefH);
  add("include/stdint.h", kStdintH);
  return files;
}

// What Clang's driver would pass for `clang -c -fPIC`. The driver itself is of
// no use here: it inspects the machine and reads environment variables.
std::vector<const char*> Arguments(absl::Span<const std::string> flags) {
  std::vector<const char*> arguments = {"-mrelocation-model",
                                        "pic",
                                        "-pic-level",
                                        "2",  //
                                        "-emit-obj",
                                        "-funwind-tables=2",
                                        "-fgnuc-version=4.2.1",  //
                                        "-disable-llvm-verifier",
                                        "-discard-value-names",  //
                                        "-nostdsysteminc",
                                        "-nobuiltininc",
                                        "-isystem",
                                        "include",  //
                                        "-ferror-limit",
                                        "10",
                                        kSourceName};
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  return arguments;
}

// LLVM cannot be stopped, but it can skip each pass that only optimizes.
class SkipOnceStopped : public llvm::OptPassGate {
 public:
  explicit SkipOnceStopped(std::stop_token stop) : stop_(std::move(stop)) {}

  bool isEnabled() const override { return stop_.stop_possible(); }
  bool shouldRunPass(llvm::StringRef /*pass*/,
                     llvm::StringRef function) const override {
    // Some machine passes rely on later ones, so a function gets all or none.
    if (function != function_) {
      function_ = function;
      skips_ = stop_.stop_requested();
    }
    return !skips_;
  }

 private:
  std::stop_token stop_;
  mutable std::string function_;
  mutable bool skips_ = false;
};

}  // namespace

absl::StatusOr<std::string> CompileObject(std::string_view c_source,
                                          absl::Span<const std::string> flags,
                                          const std::stop_token& stop) {
  if (stop.stop_requested()) return absl::CancelledError();
  static absl::once_flag once;
  absl::call_once(once, InitializeBackends);

  std::string messages;
  llvm::raw_string_ostream message_stream(messages);
  clang::DiagnosticOptions options;
  options.ShowColumn = true;
  clang::TextDiagnosticPrinter printer(message_stream, options);

  auto invocation = std::make_shared<clang::CompilerInvocation>();
  clang::DiagnosticsEngine flag_diagnostics(clang::DiagnosticIDs::create(),
                                            options, &printer,
                                            /*ShouldOwnClient=*/false);
  if (!clang::CompilerInvocation::CreateFromArgs(*invocation, Arguments(flags),
                                                 flag_diagnostics)) {
    return Invalid("Clang refuses its flags:\n", messages);
  }

  SkipOnceStopped gate(stop);
  llvm::LLVMContext context;
  context.setOptPassGate(gate);
  llvm::SmallString<0> object;
  clang::CompilerInstance compiler(std::move(invocation));
  compiler.setVirtualFileSystem(Files(c_source));
  compiler.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  compiler.setVerboseOutputStream(message_stream);
  compiler.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
  clang::EmitObjAction action(&context);
  if (!compiler.ExecuteAction(action)) {
    return Invalid("the C source does not compile:\n", messages);
  }
  if (stop.stop_requested()) return absl::CancelledError();
  return std::string(object);
}

}  // namespace polyloom
