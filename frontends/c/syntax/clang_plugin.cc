// The entry point of libpolyloom_clang.so, which runs Clang's parser.

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/Basic/Version.h"
#include "clang/Driver/CreateInvocationFromArgs.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/Lexer.h"
#include "clang/Lex/PPCallbacks.h"
#include "clang/Lex/Preprocessor.h"
#include "frontends/c/syntax/convert.h"
#include "frontends/c/syntax/directives.h"
#include "frontends/c/syntax/parse.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/Support/thread.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

// Clang recurses over statements and expressions. It gets a stack that is large
// enough for all that stays within the two limits below.
constexpr unsigned kStackBytes = 256 << 20;
// Of the parser alone. Clang as a program crashes at 8 MiB.
constexpr int64_t kMostParserStackBytes = 7 << 20;
// The parser reads a + b + c in a loop, but its tree is as deep as it is long.
constexpr int64_t kMostTokensInStatement = 1 << 18;

// Sees each token on its way to the parser, and ends the file at a limit.
class DepthGuard {
 public:
  void Watch(clang::Preprocessor& preprocessor) {
    base_ = StackPosition();
    preprocessor.setTokenWatcher([&](const clang::Token& token) {
      if (status_.ok()) status_ = Check(token, preprocessor.getSourceManager());
      if (status_.ok()) return;
      preprocessor.getDiagnostics().setSuppressAllDiagnostics(true);
      // It is the parser's own token, and no other hook stops the parser.
      const_cast<clang::Token&>(token).setKind(clang::tok::eof);  // NOLINT
    });
  }

  const absl::Status& status() const { return status_; }

 private:
  static intptr_t StackPosition() {
    return reinterpret_cast<intptr_t>(__builtin_frame_address(0));
  }

  absl::Status Check(const clang::Token& token,
                     const clang::SourceManager& sources) {
    namespace tok = clang::tok;
    const bool follows_equal = std::exchange(is_equal_, token.is(tok::equal));
    in_table_ = token.isNot(tok::semi) &&
                (in_table_ || (follows_equal && token.is(tok::l_brace)));
    ++length_;
    if (token.is(tok::semi) || (in_table_ && token.is(tok::comma))) length_ = 0;
    const bool is_long = length_ > kMostTokensInStatement;
    if (!is_long &&
        std::abs(base_ - StackPosition()) <= kMostParserStackBytes) {
      return absl::OkStatus();
    }
    return At(LocationOf(sources, token.getLocation()).ToString(),
              is_long ? Unsupported("a statement has more than ",
                                    kMostTokensInStatement, " tokens")
                      : Unsupported("the code is nested too deeply to parse"));
  }

  intptr_t base_ = 0;
  int64_t length_ = 0;
  bool is_equal_ = false;
  bool in_table_ = false;  // Each element of an initializer counts on its own.
  absl::Status status_;
};

// Notes where the preprocessor meets pragmas in the main file.
class PragmaFinder : public clang::PPCallbacks {
 public:
  PragmaFinder(const clang::SourceManager& sources,
               std::vector<clang::SourceLocation>& found)
      : sources_(sources), found_(found) {}

  void PragmaDirective(clang::SourceLocation where,
                       clang::PragmaIntroducerKind /*introducer*/) override {
    where = sources_.getExpansionLoc(where);
    if (sources_.isWrittenInMainFile(where)) found_.push_back(where);
  }

 private:
  const clang::SourceManager& sources_;
  std::vector<clang::SourceLocation>& found_;
};

// Most of the time that C++ takes to parse would go into its library's code.
class LibrarySkipper : public clang::ASTConsumer {
 public:
  bool shouldSkipFunctionBody(clang::Decl* decl) override {
    return decl->getASTContext().getSourceManager().isInSystemHeader(
        decl->getLocation());
  }
};

class ReadAction : public clang::ASTFrontendAction {
 public:
  ReadAction(File& file, DepthGuard& guard,
             absl::Span<const SourceLocation> doubtful)
      : file_(file), guard_(guard), doubtful_(doubtful) {}

 private:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(
      clang::CompilerInstance& compiler, llvm::StringRef /*path*/) override {
    compiler.getPreprocessor().addPPCallbacks(
        std::make_unique<PragmaFinder>(compiler.getSourceManager(), pragmas_));
    guard_.Watch(compiler.getPreprocessor());
    compiler.getFrontendOpts().SkipFunctionBodies =
        compiler.getLangOpts().CPlusPlus;
    return std::make_unique<LibrarySkipper>();
  }

  void EndSourceFileAction() override {
    clang::CompilerInstance& compiler = getCompilerInstance();
    if (compiler.getDiagnostics().hasErrorOccurred() || !guard_.status().ok()) {
      return;
    }
    const clang::SourceManager& sources = compiler.getSourceManager();
    file_.text = sources.getBufferData(sources.getMainFileID());
    file_.directives =
        FindDirectives(sources, compiler.getLangOpts(), pragmas_);
    Convert(compiler.getASTContext(), doubtful_, file_);
  }

  File& file_;
  DepthGuard& guard_;
  absl::Span<const SourceLocation> doubtful_;
  std::vector<clang::SourceLocation> pragmas_;
};

// Clang's own headers, such as <stddef.h>, lie beside its library.
std::string ResourceFolder() {
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&clang::getClangFullVersion), &library);
  return std::filesystem::path(library.dli_fname).parent_path() / "clang" /
         CLANG_VERSION_MAJOR_STRING;
}

// For the headers that only gcc has, such as <omp.h>. Empty without gcc.
std::string FolderOfGcc() {
  glob_t found = {};
  const std::string folder =
      glob("/usr/lib*/gcc/x86_64-*/*/include", 0, nullptr, &found) == 0
          ? found.gl_pathv[found.gl_pathc - 1]
          : "";
  globfree(&found);
  return folder;
}

// Hides those headers of gcc that Clang has too, since some of Clang's go on to
// the next one of their name.
class WithoutTwins : public llvm::vfs::ProxyFileSystem {
 public:
  WithoutTwins() : ProxyFileSystem(llvm::vfs::getRealFileSystem()) {}

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
    if (IsTwin(path.str())) return std::errc::no_such_file_or_directory;
    return ProxyFileSystem::status(path);
  }
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(
      const llvm::Twine& path) override {
    if (IsTwin(path.str())) return std::errc::no_such_file_or_directory;
    return ProxyFileSystem::openFileForRead(path);
  }

 private:
  bool IsTwin(const std::filesystem::path& path) {
    return !of_gcc_.empty() && path.parent_path() == of_gcc_ &&
           getUnderlyingFS().exists((of_clang_ / path.filename()).native());
  }

  const std::filesystem::path of_gcc_ = FolderOfGcc();
  const std::filesystem::path of_clang_ = ResourceFolder() + "/include";
};

std::vector<std::string> DriverArguments(const std::string& path,
                                         absl::Span<const std::string> flags) {
  std::vector<std::string> arguments = {
      "clang", "--no-default-config", "--target=x86_64-linux-gnu",
      "--sysroot=/", "-resource-dir=" + ResourceFolder(), "-fsyntax-only",
      // Warnings are for the user's compiler to give. Unlike -w, this also
      // covers those that Clang takes for errors and gcc does not.
      "-Wno-everything", "-xc"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  if (const std::string folder = FolderOfGcc(); !folder.empty()) {
    arguments.insert(arguments.end(), {"-idirafter", folder});
  }
  arguments.insert(arguments.end(), {"--", path});
  return arguments;
}

absl::StatusOr<std::unique_ptr<File>> ParseWithClang(
    const std::string& path, absl::Span<const std::string> flags,
    absl::Span<const SourceLocation> doubtful) {
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  clang::DiagnosticOptions options;
  options.ShowPresumedLoc = true;
  clang::TextDiagnosticPrinter printer(stream, options);
  const auto failure = [&] {
    return Invalid(path, " does not compile:\n",
                   llvm::StringRef(messages).rtrim().str());
  };

  const std::vector<std::string> arguments = DriverArguments(path, flags);
  std::vector<const char*> pointers;
  pointers.reserve(arguments.size());
  for (const std::string& argument : arguments) {
    pointers.push_back(argument.c_str());
  }
  clang::CreateInvocationOptions driver;
  driver.Diags = llvm::makeIntrusiveRefCnt<clang::DiagnosticsEngine>(
      clang::DiagnosticIDs::create(), options, &printer,
      /*ShouldOwnClient=*/false);
  std::shared_ptr invocation = clang::createInvocation(pointers, driver);
  if (!invocation || driver.Diags->hasErrorOccurred()) return failure();
  invocation->getFrontendOpts().DisableFree = false;

  DepthGuard guard;
  clang::CompilerInstance compiler(std::move(invocation));
  compiler.setVirtualFileSystem(llvm::makeIntrusiveRefCnt<WithoutTwins>());
  compiler.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  compiler.setVerboseOutputStream(stream);
  auto file = std::make_unique<File>();
  ReadAction action(*file, guard, doubtful);
  const bool is_valid = compiler.ExecuteAction(action);
  RETURN_IF_ERROR(guard.status());
  if (!is_valid) return failure();
  return file;
}

absl::StatusOr<std::unique_ptr<File>> ParseOnLargeStack(
    const std::string& path, absl::Span<const std::string> flags,
    absl::Span<const SourceLocation> doubtful) {
  absl::StatusOr<std::unique_ptr<File>> file;
  llvm::thread(std::optional<unsigned>(kStackBytes), [&] {
    file = ParseWithClang(path, flags, doubtful);
  }).join();
  return file;
}

}  // namespace

extern "C" decltype(&Parse) const kPolyloomParse = ParseOnLargeStack;

}  // namespace polyloom::c_frontend
