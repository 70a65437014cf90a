// The time to compile, and to run, each model file on the command line.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <utility>

#include "benchmark/benchmark.h"
#include "benchmarks/time_program.h"
#include "compiler/import.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

absl::StatusOr<Program> CompileFile(const std::string& path) {
  ASSIGN_OR_RETURN(Sdfg sdfg, Import(path));
  return Program::Compile(std::move(sdfg));
}

void TimeCompiler(benchmark::State& state, const std::string& path) {
  for ([[maybe_unused]] const auto iteration : state) {
    const absl::Status status = CompileFile(path).status();
    if (!status.ok()) state.SkipWithError(status.ToString());
  }
}

void Register(const std::filesystem::path& path) {
  const std::string name = path.stem();
  benchmark::RegisterBenchmark("Compile/" + name, TimeCompiler, path.string())
      ->Apply(InMilliseconds);
  benchmark::RegisterBenchmark("Run/" + name, [path](benchmark::State& state) {
    TimeProgram(state, CompileFile(path));
  })->Apply(InMilliseconds);
}

}  // namespace
}  // namespace polyloom

int main(int argc, char** argv) {
  if (const char* caller = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(caller);
  }
  benchmark::Initialize(&argc, argv);
  if (argc < 2) {
    std::cerr << "usage: models [--benchmark_...] MODEL.pt2...\n";
    return 2;
  }
  for (int i = 1; i < argc; ++i) polyloom::Register(argv[i]);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}
