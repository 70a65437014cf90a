#include "compiler/device/sandbox.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "codegen/cuda/driver_c.h"
#include "codegen/library/abi_h.h"
#include "compiler/cuda/find_library.h"
#include "compiler/device/protocol_h.h"
#include "compiler/device/runner_c.h"
#include "compiler/native/build_library.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// For all that runs no kernel. A driver may take many seconds to start.
constexpr double kMostSeconds = 60;

template <typename T>
std::string_view BytesOf(absl::Span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

}  // namespace

absl::StatusOr<Sandbox> Sandbox::Start(int device) {
  ASSIGN_OR_RETURN(
      const std::string runner,
      BuildSharedLibrary(absl::StrCat(kAbiH, kProtocolH, kDriverC, kRunnerC),
                         {.cpu = "x86-64", .optimization_level = 0}));
  ASSIGN_OR_RETURN(std::unique_ptr<Child> child,
                   Child::Start(runner, RUNNER_SOCKET));
  Sandbox sandbox(std::move(child));
  RETURN_IF_ERROR(sandbox.Request({RUNNER_START, 0, device}, kMostSeconds));
  for (const std::string& path : LoadedNvidiaLibraries()) {
    RETURN_IF_ERROR(sandbox.SendBlob({path}));
  }
  RETURN_IF_ERROR(sandbox.SendBlob({}));
  RETURN_IF_ERROR(sandbox.Reply().status());
  return sandbox;
}

absl::Status Sandbox::Open(int slot, std::string_view binary,
                           absl::Span<const std::string_view> weights,
                           absl::Span<const Array> inputs) {
  RETURN_IF_ERROR(Request(
      {RUNNER_OPEN, slot, static_cast<int32_t>(inputs.size())}, kMostSeconds));
  RETURN_IF_ERROR(SendBlob({binary}));
  RETURN_IF_ERROR(SendBlob(weights));
  for (const Array& input : inputs) {
    RETURN_IF_ERROR(SendBlob({BytesOf<int64_t>(input.shape())}));
    RETURN_IF_ERROR(SendBlob({input.bytes()}));
  }
  return Reply().status();
}

absl::Status Sandbox::Run(int slot, double most_seconds) {
  RETURN_IF_ERROR(Request({RUNNER_RUN, slot}, most_seconds));
  return Reply().status();
}

absl::Status Sandbox::Fetch(int slot, int input, Array& array) {
  if (array.size() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(Request({RUNNER_FETCH, slot, input}, kMostSeconds));
  RETURN_IF_ERROR(Reply().status());
  return child_->Receive({array.mutable_bytes(), array.bytes().size()});
}

absl::StatusOr<double> Sandbox::Time(int slot, double most_seconds) {
  RETURN_IF_ERROR(Request({RUNNER_TIME, slot}, most_seconds));
  ASSIGN_OR_RETURN(const runner_reply reply, Reply());
  return reply.milliseconds / 1000.0;
}

absl::Status Sandbox::Request(runner_request request, double most_seconds) {
  child_->Allow(most_seconds);
  return child_->Send(BytesOf<runner_request>({request}));
}

absl::Status Sandbox::SendBlob(absl::Span<const std::string_view> pieces) {
  int64_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += std::ssize(piece);
  RETURN_IF_ERROR(child_->Send(BytesOf<int64_t>({bytes})));
  for (const std::string_view piece : pieces) {
    RETURN_IF_ERROR(child_->Send(piece));
  }
  return absl::OkStatus();
}

absl::StatusOr<runner_reply> Sandbox::Reply() {
  runner_reply reply;
  RETURN_IF_ERROR(
      child_->Receive({reinterpret_cast<char*>(&reply), sizeof reply}));
  if (reply.error[0] == '\0') return reply;
  return reply.is_out_of_memory != 0 ? absl::ResourceExhaustedError(reply.error)
                                     : absl::AbortedError(reply.error);
}

}  // namespace polyloom
