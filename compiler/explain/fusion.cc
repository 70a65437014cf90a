#include "compiler/explain/fusion.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

// What is left of a statement that runs this rarely is its last value.
constexpr double kLeftOver = 0.1;

Finding Fused(Phrase text) { return {Aspect::kFused, true, std::move(text)}; }
Finding Apart(Phrase text) { return {Aspect::kFused, false, std::move(text)}; }

bool Reads(const Placement& placement, ContainerId id) {
  return std::ranges::count(ContainersOf(*placement.node, Access::kRead), id) >
         0;
}

// The hosts of a fate may have had fates of their own since.
void AddFinalHosts(const Subjects& subjects, const Fate& fate,
                   std::set<std::string>& visited, std::set<SiteId>& hosts) {
  for (const std::string& location : fate.hosts) {
    if (!visited.insert(location).second) continue;
    const auto further = subjects.trace.fates.find(location);
    const Subject* host = subjects.At(location);
    if (host != nullptr && !host->placements.empty()) {
      hosts.insert(host->id);
    } else if (further != subjects.trace.fates.end()) {
      AddFinalHosts(subjects, further->second, visited, hosts);
    }
  }
}

// Whether a statement in loops only names a value for those behind it.
bool IsSubstituted(const Subject& subject) {
  if (!subject.IsInSourceLoop()) return false;
  const Placement& source = subject.main->source;
  double runs = 0;
  for (const Placement* placement : subject.placements) runs += placement->runs;
  return source.tasklet()->output.subscripts.empty() &&
         runs < kLeftOver * source.runs;
}

// Those that read the scalar before it is written again.
void AddReadersOfScalar(const Subjects& subjects, const Subject& subject,
                        std::set<SiteId>& visited, std::set<SiteId>& hosts) {
  if (!visited.insert(subject.id).second) return;
  const Placement& source = subject.main->source;
  const ContainerId scalar = source.tasklet()->output.container;
  const auto tests_it = [&](const Node* node) {
    const auto* branch = node->As<Branch>();
    return branch != nullptr && std::ranges::count(ReadsOf(branch->condition),
                                                   scalar, &Memlet::container);
  };
  const Statement* end = &subjects.statements.back() + 1;
  for (const Statement* next = subject.main + 1;
       next != end &&
       CommonLevels(next->source, source) == source.levels.size();
       ++next) {
    const Subject& reader = *subjects.Of(next->source);
    if (&reader != &subject &&
        (Reads(next->source, scalar) ||
         std::ranges::any_of(next->source.ancestors, tests_it))) {
      if (IsSubstituted(reader)) {
        AddReadersOfScalar(subjects, reader, visited, hosts);
      } else {
        hosts.insert(reader.id);
      }
    }
    if (next->source.tasklet()->output.container == scalar) break;
  }
}

size_t LoopsOutsideRegisters(const Placement& placement) {
  return std::ranges::find_if(placement.levels, &Level::IsInRegisters) -
         placement.levels.begin();
}

// How closely two subjects run together, at the closest.
struct Company {
  size_t common_loops = 0;
  bool in_one_body = false;
  // Whether the innermost loop of one is around the other too.
  bool is_nested = false;
};

Company CompanyOf(const Subject& a, const Subject& b) {
  Company company;
  for (const Step& step : a.steps) {
    for (const Placement* x : step.placements) {
      for (const Placement* y : b.placements) {
        const size_t common = x->kernel == y->kernel ? CommonLevels(*x, *y) : 0;
        if (common == 0) continue;
        const size_t of_x = LoopsOutsideRegisters(*x);
        const size_t of_y = LoopsOutsideRegisters(*y);
        company.common_loops = std::max(company.common_loops, common);
        company.in_one_body |= common >= std::max(of_x, of_y);
        company.is_nested |= common >= std::min(of_x, of_y);
      }
    }
  }
  return company;
}

// Two nests that the source has in one loop over time are not fused by that.
bool AreFused(const Subject& a, const Subject& b) {
  const Company company = CompanyOf(a, b);
  return CommonLevels(a.main->source, b.main->source) == 0
             ? company.common_loops > 0
             : company.in_one_body;
}

// About the next statement that reads what a statement in loops has written.
std::optional<Finding> ApartInSource(const Subjects& subjects,
                                     const Subject& subject) {
  const Placement& source = subject.main->source;
  const ContainerId result = source.tasklet()->output.container;
  for (size_t position = subject.main - subjects.statements.data() + 1;
       position < subjects.statements.size(); ++position) {
    const Placement& next = subjects.statements[position].source;
    const Subject& reader = *subjects.Of(next);
    if (&reader == &subject || !reader.IsInSourceLoop() ||
        AbsorptionOf(subjects, reader) || !Reads(next, result)) {
      continue;
    }
    if (AreFused(subject, reader)) return std::nullopt;
    const Company company = CompanyOf(subject, reader);
    const size_t common = CommonLevels(source, next);
    if (common == std::min(source.levels.size(), next.levels.size())) {
      if (company.is_nested) return std::nullopt;
      return Apart(Say("its loop was split, so that ", reader.id,
                       " has loops of its own"));
    }
    const auto found = subject.main->against_fusion.find(position);
    if (found == subject.main->against_fusion.end() || found->second.empty()) {
      if (company.common_loops > common) return std::nullopt;
      return Apart(Say(reader.id,
                       " reads its result, but the optimizer did not join "
                       "their loops"));
    }
    Finding finding =
        Apart(Say("in one loop with ", reader.id, ", ", found->second));
    finding.is_dependence = true;
    return finding;
  }
  return std::nullopt;
}

// About the results of an operator that other loops fetch from memory.
std::vector<Finding> ApartInMemory(const Subjects& subjects,
                                   const Subject& subject) {
  struct Use {
    double passes = 0;
    bool has_index_from_data = false;
    bool has_call = false;
  };
  std::map<SiteId, Use> uses;
  std::map<ContainerId, const Placement*> results;
  for (const Placement* writer : subject.placements) {
    for (const ContainerId id : ContainersOf(*writer->node, Access::kWrite)) {
      results[id] = writer;
    }
  }
  for (const auto& [id, writer] : results) {
    const Container& result = subjects.trace.optimized[id];
    if (result.role == Role::kLocal) continue;
    const auto size = static_cast<double>(
        std::max<int64_t>(Typical(Product(result.shape)), 1));
    std::map<SiteId, double> reads;
    for (const Placement* reader = writer + 1;
         reader != &subjects.placements.back() + 1; ++reader) {
      if (reader->Nest() == writer->Nest() || !Reads(*reader, id)) continue;
      const Subject* site = subjects.Of(*reader);
      if (site == nullptr) continue;
      Use& use = uses[site->id];
      use.passes = std::max(use.passes, reads[site->id] += reader->runs / size);
      use.has_index_from_data |=
          reader->has_index_from_data || writer->has_index_from_data;
      use.has_call |= !reader->tasklet() || !writer->tasklet();
    }
  }

  std::vector<Finding> findings;
  if (uses.erase(subject.id) > 0 && subject.steps.size() > 1) {
    findings.push_back(Apart(Say("it has ", subject.steps.size(),
                                 " main loop nests, and results pass through "
                                 "memory")));
  }
  if (uses.size() > 1) {
    std::vector<SiteId> readers;
    readers.reserve(uses.size());
    for (const auto& [reader, use] : uses) readers.push_back(reader);
    findings.push_back(Apart(
        Say("its result is stored for several readers: ", List(readers))));
  } else if (uses.size() == 1) {
    const auto& [reader, use] = *uses.begin();
    const Phrase why =
        use.has_call ? Say(", as a library's call fuses with nothing")
        : use.has_index_from_data
            ? Say(", as one of the two takes an index from data")
        : use.passes >= 2
            ? Say(", which reads it ", About(use.passes), " times over")
            : Say(", which has loops of its own");
    findings.push_back(Apart(Say("its result is stored for ", reader, why)));
  }
  return findings;
}

}  // namespace

std::optional<Absorption> AbsorptionOf(const Subjects& subjects,
                                       const Subject& subject) {
  std::set<SiteId> found;
  Fate::Kind kind = Fate::Kind::kInlined;
  const auto fate = subjects.trace.fates.find(subject.location);
  if (IsSubstituted(subject)) {
    std::set<SiteId> visited;
    AddReadersOfScalar(subjects, subject, visited, found);
  }
  if (found.empty() && fate != subjects.trace.fates.end()) {
    kind = fate->second.kind;
    std::set<std::string> visited = {subject.location};
    AddFinalHosts(subjects, fate->second, visited, found);
    if (found.empty()) {
      return Absorption{{Aspect::kNote, true, Say("computed at compile time")}};
    }
  }
  if (found.empty()) {
    if (!subject.placements.empty()) return std::nullopt;
    return Absorption{
        {Aspect::kNote, true, Say("removed, as no result depends on it")}};
  }
  const std::vector<SiteId> hosts(found.begin(), found.end());
  const char* lead = kind == Fate::Kind::kInlined ? "computed inside "
                     : kind == Fate::Kind::kBypassed
                         ? "a copy that is not made: it is part of "
                         : "folded into the weights of ";
  return Absorption{Fused(Say(lead, List(hosts))), hosts};
}

std::vector<Finding> FusionOf(const Subjects& subjects, const Subject& subject,
                              const std::vector<SiteId>& guests) {
  std::vector<Finding> findings;
  if (!guests.empty()) {
    findings.push_back(Fused(Say("does the work of ", List(guests))));
  }
  std::vector<SiteId> partners;
  for (const Subject& other : subjects.all) {
    if (&other != &subject && !IsSubstituted(other) &&
        std::ranges::count(guests, other.id) == 0 && AreFused(subject, other)) {
      partners.push_back(other.id);
    }
  }
  if (!partners.empty()) {
    findings.push_back(Fused(Say("shares a loop with ", List(partners))));
  }
  if (!subject.IsInSourceLoop()) {
    for (Finding& finding : ApartInMemory(subjects, subject)) {
      findings.push_back(std::move(finding));
    }
  } else if (std::optional<Finding> apart = ApartInSource(subjects, subject)) {
    findings.push_back(*std::move(apart));
  }
  if (!subjects.settings.optimize) {
    std::erase_if(findings, [](const Finding& f) { return !f.is_done; });
    if (findings.empty()) findings.push_back(Apart(Say("optimization is off")));
  }
  return findings;
}

}  // namespace polyloom::explain
