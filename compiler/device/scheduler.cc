#include "compiler/device/scheduler.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "sdfg/support/status.h"

namespace polyloom {
namespace {

std::string CandidateOf(const Chooser& chooser, const Decision& decision) {
  const std::string name = chooser(decision);
  return std::ranges::count(decision.candidates, name) > 0
             ? name
             : decision.candidates[0];
}

}  // namespace

Scheduler::Scheduler(Sdfg sdfg, CompileOptions options)
    : sdfg_(std::move(sdfg)), options_(std::move(options)) {
  options_.referee = nullptr;
}

absl::StatusOr<std::shared_ptr<const Scheduled>> Scheduler::With(
    const Chooser& chooser) {
  const auto agrees = [&](const Scheduled::Answer& answer) {
    return CandidateOf(chooser, answer.decision) == answer.candidate;
  };
  for (const std::weak_ptr<const Scheduled>& earlier : earlier_) {
    const std::shared_ptr<const Scheduled> scheduled = earlier.lock();
    if (scheduled && std::ranges::all_of(scheduled->answers, agrees)) {
      return last_ = scheduled;
    }
  }
  last_ = nullptr;  // Frees its weights.
  const auto scheduled = std::make_shared<Scheduled>();
  CompileOptions quiet = options_;
  quiet.chooser = [&](const Decision& decision) {
    scheduled->answers.push_back({decision, CandidateOf(chooser, decision)});
    return scheduled->answers.back().candidate;
  };
  quiet.remark = [&](const Remark& remark) {
    scheduled->remarks.push_back(remark);
  };
  quiet.observe = nullptr;
  if (!earlier_.empty()) quiet.progress = [](std::string_view) {};
  ASSIGN_OR_RETURN(scheduled->sdfg, Optimize(sdfg_, quiet));
  earlier_.push_back(scheduled);
  return last_ = scheduled;
}

absl::StatusOr<Sdfg> Scheduler::Finish(const Chooser& chooser) && {
  if (options_.observe) {
    options_.chooser = chooser;
    return Optimize(std::move(sdfg_), options_);
  }
  ASSIGN_OR_RETURN(const auto scheduled, With(chooser));
  std::ranges::for_each(scheduled->remarks, options_.remark);
  return scheduled->sdfg;
}

}  // namespace polyloom
