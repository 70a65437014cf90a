#include "compiler/profile/report.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/layer_names.h"
#include "nlohmann/json.hpp"
#include "passes/append.h"

namespace polyloom {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostLabels = 6;
constexpr size_t kWorstKernels = 5;

// A path or a label need not be UTF-8.
std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

double Median(const Profile& profile) {
  return profile.seconds[profile.seconds.size() / 2];
}

double Ratio(double amount, double whole) {
  return whole > 0 ? amount / whole : 0;
}

std::string NameOf(const KernelProfile& kernel) {
  if (!kernel.sources.empty()) return Summarize(kernel.sources);
  return "writes " + absl::Utf8SafeCEscape(absl::StrJoin(kernel.results, ", "));
}

const char* BoundOf(const KernelProfile& kernel) {
  return kernel.limit.IsMemory() ? "memory" : "compute";
}

std::string ToText(const Machine& machine) {
  return absl::StrFormat(
      "Limits of %s on %d thread%s: %.0f GFLOP/s in float32, %.0f in float64; "
      "%.0f GB/s from cache, %.0f from memory\n",
      machine.cpu, machine.threads, machine.threads == 1 ? "" : "s",
      machine.float32_flops_per_second / 1e9,
      machine.float64_flops_per_second / 1e9,
      machine.bandwidths.front().bytes_per_second / 1e9,
      machine.bandwidths.back().bytes_per_second / 1e9);
}

// Kernels that run one function for identical layers, as the sum of them all.
// It has the number of the first.
struct Alike {
  KernelProfile kernel;
  size_t count;
};

Alike Sum(const std::vector<const KernelProfile*>& kernels) {
  KernelProfile sum = *kernels.front();
  for (const KernelProfile* kernel : absl::MakeSpan(kernels).subspan(1)) {
    sum.busy = Ratio(sum.busy * sum.seconds + kernel->busy * kernel->seconds,
                     sum.seconds + kernel->seconds);
    sum.seconds += kernel->seconds;
    sum.work.flops += kernel->work.flops;
    sum.work.bytes += kernel->work.bytes;
    sum.limit.compute_seconds += kernel->limit.compute_seconds;
    sum.limit.memory_seconds += kernel->limit.memory_seconds;
  }
  for (size_t i = 0; i < sum.sources.size(); ++i) {
    std::vector<std::string> labels;
    labels.reserve(kernels.size());
    for (const KernelProfile* kernel : kernels)
      labels.push_back(kernel->sources[i].label);
    sum.sources[i].label = NameOfLayers(labels);
  }
  return {sum, kernels.size()};
}

std::vector<Alike> GroupLayers(const std::vector<KernelProfile>& kernels) {
  std::vector<std::vector<const KernelProfile*>> groups;
  std::map<std::vector<std::string>, size_t> positions;
  for (const KernelProfile& kernel : kernels) {
    std::vector<std::string> pattern = {kernel.function,
                                        absl::StrCat(kernel.calls)};
    for (const SourceLocation& source : kernel.sources)
      pattern.push_back(LayerPattern(source));
    if (std::ranges::all_of(kernel.sources, &std::string::empty,
                            &SourceLocation::label)) {
      pattern = {absl::StrCat(kernel.number)};
    }
    const auto [entry, is_new] = positions.try_emplace(pattern, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(&kernel);
  }
  std::vector<Alike> sums(groups.size());
  std::ranges::transform(groups, sums.begin(), Sum);
  return sums;
}

std::string Row(const Alike& alike, double all_seconds) {
  const KernelProfile& kernel = alike.kernel;
  const auto& [flops, float64_flops, bytes, weight_bytes] = kernel.work;
  return absl::StrFormat(
      "%6d %9.4f %5.1f%% %9.2f %8.3f %8.1f %7.1f %4.0f%% %-7s %4.0f%%  "
      "%s%s%s\n",
      kernel.number, 1e3 * kernel.seconds,
      100 * Ratio(kernel.seconds, all_seconds), flops / 1e6, bytes / 1e6,
      Ratio(flops, kernel.seconds) / 1e9, Ratio(bytes, kernel.seconds) / 1e9,
      100 * kernel.Fraction(), BoundOf(kernel), 100 * kernel.busy,
      NameOf(kernel),
      alike.count == 1 ? "" : absl::StrCat(", ", alike.count, " alike"),
      kernel.calls == 1 ? "" : absl::StrCat(", ", kernel.calls, " calls"));
}

std::string FurthestFromLimits(std::vector<KernelProfile> kernels) {
  const auto excess = [](const KernelProfile& kernel) {
    return kernel.seconds - kernel.limit.seconds();
  };
  std::ranges::stable_sort(kernels, std::greater(), excess);
  std::vector<std::string> worst;
  for (const KernelProfile& kernel : kernels) {
    if (worst.size() == kWorstKernels || excess(kernel) <= 0) break;
    worst.push_back(
        absl::StrFormat("%d (%.3g ms)", kernel.number, 1e3 * excess(kernel)));
  }
  if (worst.empty()) return "";
  return absl::StrCat(
      "Furthest from their limits: ", absl::StrJoin(worst, ", "), "\n");
}

Json JsonOf(const Machine& machine) {
  Json bandwidths = Json::array();
  for (const auto& [bytes, rate] : machine.bandwidths) {
    bandwidths.push_back({{"bytes", bytes}, {"bytes_per_second", rate}});
  }
  return {{"cpu", machine.cpu},
          {"threads", machine.threads},
          {"float32_flops_per_second", machine.float32_flops_per_second},
          {"float64_flops_per_second", machine.float64_flops_per_second},
          {"bytes_per_second", machine.bandwidths.back().bytes_per_second},
          {"bandwidths", std::move(bandwidths)}};
}

Json JsonOf(const KernelProfile& kernel) {
  Json sources = Json::array();
  for (const SourceLocation& source : kernel.sources) {
    sources.push_back({{"file", source.file},
                       {"line", source.line},
                       {"label", source.label}});
  }
  return {{"kernel", kernel.number},
          {"name", NameOf(kernel)},
          {"function", kernel.function},
          {"sources", std::move(sources)},
          {"calls", kernel.calls},
          {"tasks", kernel.tasks},
          {"ms", 1e3 * kernel.seconds},
          {"flops", kernel.work.flops},
          {"bytes", kernel.work.bytes},
          {"weight_bytes", kernel.work.weight_bytes},
          {"roofline_ms", 1e3 * kernel.limit.seconds()},
          {"roofline_fraction", kernel.Fraction()},
          {"bound", BoundOf(kernel)},
          {"busy", kernel.busy}};
}

}  // namespace

std::string Summarize(absl::Span<const SourceLocation> sources) {
  std::vector<std::string> labels;
  std::map<std::string, std::set<int64_t>> lines_by_file;
  for (const SourceLocation& source : sources) {
    if (!source.label.empty()) {
      if (labels.size() == kMostLabels) labels.emplace_back("...");
      if (labels.size() > kMostLabels) break;
      PositionAfterAdding(labels, source.label);
    }
    if (source.file.empty()) continue;
    std::set<int64_t>& lines =
        lines_by_file[std::filesystem::path(source.file).filename()];
    if (source.line > 0) lines.insert(source.line);
  }
  std::vector<std::string> places;
  places.reserve(lines_by_file.size());
  for (const auto& [file, lines] : lines_by_file) {
    places.push_back(absl::StrCat(file, lines.empty() ? "" : ":",
                                  absl::StrJoin(lines, ", ")));
  }
  const std::string what = absl::StrJoin(labels, ", ");
  const std::string where = absl::StrJoin(places, "; ");
  return absl::Utf8SafeCEscape(what.empty() || where.empty()
                                   ? what + where
                                   : absl::StrCat(what, " (", where, ")"));
}

std::string ToText(const Profile& profile) {
  std::string text = absl::StrFormat(
      "%s: median %.4g ms (from %.4g to %.4g ms in %d runs)\n%s", profile.name,
      1e3 * Median(profile), 1e3 * profile.seconds.front(),
      1e3 * profile.seconds.back(), profile.seconds.size(),
      ToText(profile.machine));
  absl::StrAppendFormat(&text, "%6s %9s %6s %9s %8s %8s %7s %-13s %5s  %s\n",
                        "kernel", "ms", "share", "MFLOP", "MB", "GFLOP/s",
                        "GB/s", " of roofline", "busy", "source");
  double seconds = 0;
  double least_seconds = 0;
  CountedWork work;
  for (const KernelProfile& kernel : profile.kernels) {
    seconds += kernel.seconds;
    least_seconds += kernel.limit.seconds();
    work.flops += kernel.work.flops;
    work.bytes += kernel.work.bytes;
  }
  std::vector<KernelProfile> rows;
  for (const Alike& alike : GroupLayers(profile.kernels)) {
    text += Row(alike, seconds);
    rows.push_back(alike.kernel);
  }
  absl::StrAppendFormat(
      &text, "%6s %9.4f %6s %9.2f %8.3f %8.1f %7.1f %4.0f%%\n", "all",
      1e3 * seconds, "", work.flops / 1e6, work.bytes / 1e6,
      Ratio(work.flops, seconds) / 1e9, Ratio(work.bytes, seconds) / 1e9,
      100 * Ratio(least_seconds, seconds));
  return text + FurthestFromLimits(std::move(rows));
}

std::string ToJson(const Profile& profile) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : profile.kernels) {
    kernels.push_back(JsonOf(kernel));
  }
  return Dump({{"model", profile.name},
               {"runs", profile.seconds.size()},
               {"median_ms", 1e3 * Median(profile)},
               {"min_ms", 1e3 * profile.seconds.front()},
               {"max_ms", 1e3 * profile.seconds.back()},
               {"machine", JsonOf(profile.machine)},
               {"kernels", std::move(kernels)}});
}

std::string ToTrace(absl::Span<const Profile> profiles) {
  Json events = Json::array();
  for (int process = 0; const Profile& profile : profiles) {
    events.push_back({{"ph", "M"},
                      {"name", "process_name"},
                      {"pid", ++process},
                      {"args", {{"name", profile.name}}}});
    for (const Visit& visit : profile.visits) {
      const KernelProfile& kernel = profile.kernels[visit.kernel];
      events.push_back({{"ph", "X"},
                        {"name", NameOf(kernel)},
                        {"pid", process},
                        {"tid", visit.thread},
                        {"ts", 1e6 * visit.begin},
                        {"dur", 1e6 * (visit.end - visit.begin)},
                        {"args", {{"kernel", kernel.number}}}});
    }
  }
  return Dump({{"traceEvents", std::move(events)}});
}

}  // namespace polyloom
