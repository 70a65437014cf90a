#include "codegen/library/source.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/code.h"
#include "codegen/c/escape.h"
#include "codegen/library/abi_h.h"
#include "codegen/library/arguments_c.h"
#include "codegen/library/checksum_h.h"
#include "codegen/library/entry_points_c.h"
#include "codegen/library/header.h"
#include "codegen/library/side_files.h"
#include "codegen/library/signature.h"
#include "codegen/library/sizes_c.h"
#include "codegen/library/states_c.h"
#include "codegen/library/system_c.h"
#include "sdfg/support/status.h"

namespace polyloom::library {
namespace {

void PrintStates(const Sdfg& sdfg, const WeightsFile& weights, c::Writer& out) {
  int64_t end = 0;
  out.Line("\nstatic const pl_range pl_states[] = {");
  for (const ContainerId id : sdfg.Inputs()) {
    const int64_t offset = weights.Holds(id) ? weights.OffsetOf(id) : 0;
    const int64_t bytes =
        sdfg[id].constant ? std::ssize(sdfg.ArrayOf(id).bytes()) : 0;
    out.Line("    {", offset, ", ", bytes, "},");
    if (weights.Holds(id)) end = std::max(end, offset + bytes);
  }
  out.Line("    {0, 0}};");
  out.Line("#define PL_STATES_END INT64_C(", end, ")");
  out.Line("#define PL_STATE_COUNT ", StateCount(sdfg));
}

std::string PrintExports(std::string_view prefix, bool has_device,
                         bool has_state) {
  c::Writer out;
  const auto print = [&](std::initializer_list<std::string_view> functions) {
    for (const std::string_view function : functions) {
      out.Line("PL_EXPORT(", prefix, "_", function, ", pl_", function, ");");
    }
  };
  print({"create", "set_threads", "output_shapes", "run", "initial_state",
         "destroy"});
  if (has_device) print({"run_on_device"});
  if (has_state) {
    print({"create_state", "reset_state", "state_part",
           "output_shapes_with_state", "run_with_state", "destroy_state"});
  }
  return out.text();
}

}  // namespace

std::string PrefixOf(std::string_view name) {
  // libc and libgomp have functions with these prefixes and our suffixes, which
  // a library would displace.
  constexpr std::string_view kTaken =
      " acc argz cnd epoll memfd mtx pthread sem svc thrd timer timerfd tss ";
  const std::string prefix = c::Identifier(name);
  const bool is_taken =
      absl::StrContains(kTaken, absl::StrCat(" ", prefix, " ")) ||
      prefix.starts_with("pthread_") || prefix.starts_with("posix_spawn");
  return is_taken ? prefix + "_model" : prefix;
}

std::string Section(std::string_view title) {
  return absl::StrCat("\n// ===== ", title, " =====\n\n");
}

absl::StatusOr<Source> Assemble(const Sdfg& sdfg, const Settings& settings,
                                WeightsFile weights, c::Prelude& prelude,
                                std::string_view code) {
  const std::string prefix = PrefixOf(settings.name);
  const std::string weights_file = WeightsFileName(settings.name);
  ASSIGN_OR_RETURN(const std::string signature, PrintSignature(sdfg, prelude));
  c::Writer constants;
  constants.Line("#define PL_THREADS ", settings.threads);
  constants.Line("#define PL_METADATA ", c::StringLiteral(settings.metadata));
  constants.Line("#define PL_WEIGHTS_FILE ", c::StringLiteral(weights_file));
  constants.Line("#define PL_WEIGHTS_START ",
                 c::StringLiteral(weights.Signature()));
  constants.Line("#define PL_WEIGHTS_SIZE INT64_C(", weights.size(), ")");
  constants.Line("#define PL_WEIGHTS_CHECKSUM ", weights.Checksum(), "ull");
  PrintStates(sdfg, weights, constants);
  const bool has_state = StateCount(sdfg) > 0;
  return Source{
      .source = absl::StrCat(
          Section("Interface"), kAbiH, Section("System"), kSystemC,
          Section("Helpers"), kSizesC, "\n", prelude.text(),
          Section("Signature"), signature, constants.text(),
          Section("Arguments"), kArgumentsC, code, Section("Entry points"),
          kChecksumH, "\n", kEntryPointsC, "\n", has_state ? kStatesC : "",
          "\n", PrintExports(prefix, settings.has_device, has_state)),
      .header = PrintHeader(sdfg, prefix, weights_file, settings.has_device),
      .weights = std::move(weights),
      .weights_file = weights_file};
}

}  // namespace polyloom::library
