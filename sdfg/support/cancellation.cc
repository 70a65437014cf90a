#include "sdfg/support/cancellation.h"

#include <stop_token>
#include <utility>

namespace polyloom {
namespace {

thread_local const std::stop_token* current = nullptr;

}  // namespace

CancellationScope::CancellationScope(std::stop_token token)
    : token_(std::move(token)), outer_(std::exchange(current, &token_)) {}

CancellationScope::~CancellationScope() { current = outer_; }

std::stop_token CancellationToken() {
  return current == nullptr ? std::stop_token() : *current;
}

void ThrowIfCancelled() {
  if (current != nullptr && current->stop_requested()) throw Cancelled();
}

}  // namespace polyloom
