#include "compiler/device/referee.h"

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/device/hearing.h"
#include "compiler/device/ledger.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// For the measurements of one compilation.
constexpr double kMostSeconds = 300;

class DeviceReferee : public Referee {
 public:
  DeviceReferee(Ledger ledger, std::optional<Device> device)
      : ledger_(std::move(ledger)), device_(std::move(device)) {}

  absl::StatusOr<Sdfg> Optimize(Sdfg sdfg,
                                const CompileOptions& options) override {
    ASSIGN_OR_RETURN(const cuda::Options printing, CudaOptionsOf(options));
    const std::scoped_lock lock(mutex_);
    Hearing hearing(std::move(sdfg), options, printing, ledger_);
    if (device_) {
      const absl::StatusOr<Tally> tally = hearing.Measure(
          *device_, Hearing::Scope::kNewAndHeavy, {.seconds = kMostSeconds});
      if (tally.ok() && tally->untried > 0) {
        options.warn(absl::StrCat("time has run out with ", tally->untried,
                                  " candidates unmeasured; `polyloom tune` "
                                  "goes on with them"));
      }
      RETURN_IF_ERROR(Tolerate(
          tally.ok() ? hearing.Confirm(device_) : tally.status(), options));
    }
    if (!device_) RETURN_IF_ERROR(hearing.Confirm(std::nullopt));
    return std::move(hearing).Finish();
  }

  bool IsFinal() override {
    const std::scoped_lock lock(mutex_);
    return is_final_;
  }

  absl::StatusOr<Tally> Tune(Sdfg sdfg, const CompileOptions& options,
                             const SearchOptions& search) {
    ASSIGN_OR_RETURN(const cuda::Options printing, CudaOptionsOf(options));
    if (!device_) return absl::UnavailableError("the GPU cannot be used");
    Hearing hearing(std::move(sdfg), options, printing, ledger_);
    ASSIGN_OR_RETURN(
        const Tally tally,
        hearing.Measure(*device_, Hearing::Scope::kEverything, search));
    RETURN_IF_ERROR(hearing.Confirm(device_));
    return tally;
  }

 private:
  // A GPU that is full or taken must not stop a compilation.
  absl::Status Tolerate(const absl::Status& status,
                        const CompileOptions& options) {
    if (!absl::IsUnavailable(status)) return status;
    options.warn(absl::StrCat("nothing more is measured on the GPU: ",
                              status.message()));
    device_.reset();
    is_final_ = false;
    return absl::OkStatus();
  }

  std::mutex mutex_;
  Ledger ledger_;
  std::optional<Device> device_;
  bool is_final_ = true;
};

}  // namespace

std::shared_ptr<Referee> MakeReferee(std::string name, Recipes recipes,
                                     std::string path,
                                     std::optional<Device> device) {
  return std::make_shared<DeviceReferee>(
      Ledger(std::move(name), std::move(recipes), std::move(path)),
      std::move(device));
}

absl::StatusOr<Tally> TuneOnDevice(Sdfg sdfg, CompileOptions compile,
                                   const Device& device,
                                   const SearchOptions& options) {
  ASSIGN_OR_RETURN(Recipes recipes, ReadRecipes(options.recipes_path));
  const auto referee = std::make_shared<DeviceReferee>(
      Ledger(device.Label(), std::move(recipes), options.recipes_path), device);
  compile.referee = referee;
  return referee->Tune(std::move(sdfg), compile, options);
}

}  // namespace polyloom
