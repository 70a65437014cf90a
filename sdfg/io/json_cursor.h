#ifndef POLYLOOM_SDFG_IO_JSON_CURSOR_H_
#define POLYLOOM_SDFG_IO_JSON_CURSOR_H_

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "sdfg/support/status.h"

namespace polyloom {

// A place in a JSON document that may be damaged. The first error is kept with
// its path. From then on all lists are empty and all values are placeholders,
// so a reader checks the status once, when it is done.
class JsonCursor {
 public:
  // Bounds the recursion of the reader, and of all that walks its result. A
  // graph within sdfg/support/limits.h takes two levels a node and three an
  // atom.
  static constexpr int kDeepestNesting = 1024;

  JsonCursor(const nlohmann::json& root, absl::Status& status)
      : value_(&root), status_(&status) {}

  bool ok() const { return status_->ok(); }
  template <typename... Pieces>
  void Fail(const Pieces&... pieces) const {
    if (ok()) *status_ = Invalid(path_, ": ", pieces...);
  }

  bool IsNull() const { return !ok() || value_->is_null(); }
  bool IsList() const { return ok() && value_->is_array(); }

  JsonCursor operator[](std::string_view key) const {
    if (!Is(value_->is_object(), "an object")) return *this;
    const auto found = value_->find(key);
    if (found != value_->end()) return Child(*found, absl::StrCat(".", key));
    Fail("\"", key, "\" is missing");
    return *this;
  }

  std::vector<JsonCursor> Elements() const {
    std::vector<JsonCursor> elements;
    if (!Is(value_->is_array(), "a list")) return elements;
    for (const nlohmann::json& element : *value_) {
      elements.push_back(
          Child(element, absl::StrCat("[", elements.size(), "]")));
    }
    return elements;
  }

  bool Bool() const {
    return Is(value_->is_boolean(), "true or false") && value_->get<bool>();
  }

  template <typename T = int64_t>
  T Integer() const {
    const bool fits = value_->is_number_unsigned()
                          ? std::in_range<T>(value_->get<uint64_t>())
                          : value_->is_number_integer() &&
                                std::in_range<T>(value_->get<int64_t>());
    return Is(fits, "an integer in range") ? value_->get<T>() : 0;
  }

  // A number, or {"bits": hexadecimal}.
  double Float() const {
    if (!value_->is_object()) {
      return Is(value_->is_number(), "a number") ? value_->get<double>() : 0;
    }
    uint64_t bits = 0;
    const JsonCursor text = (*this)["bits"];
    if (!absl::SimpleHexAtoi(text.Word(), &bits)) text.Fail("expected 64 bits");
    return std::bit_cast<double>(bits);
  }

  std::string_view Word() const {
    if (!Is(value_->is_string(), "a string")) return "";
    return value_->get_ref<const std::string&>();
  }

  // A string, or {"base64": any bytes}.
  std::string Bytes() const {
    if (!value_->is_object()) return std::string(Word());
    std::string bytes;
    const JsonCursor text = (*this)["base64"];
    if (!absl::Base64Unescape(text.Word(), &bytes))
      text.Fail("expected base64");
    return bytes;
  }

  // What `lookup`, such as DTypeNamed, gives for the word here.
  template <typename Lookup>
  auto Named(Lookup lookup) const {
    const auto named = lookup(Word());
    if (!named) Fail("\"", absl::CEscape(Word()), "\" is unknown");
    return named.value_or(typename decltype(named)::value_type{});
  }

 private:
  bool Is(bool as_expected, std::string_view expected) const {
    if (!as_expected) Fail("expected ", expected);
    return ok();
  }

  JsonCursor Child(const nlohmann::json& value, std::string_view step) const {
    JsonCursor child = *this;
    child.value_ = &value;
    child.path_ += step;
    if (++child.depth_ > kDeepestNesting) {
      Fail("nested more than ", kDeepestNesting, " deep");
    }
    return child;
  }

  const nlohmann::json* value_;
  absl::Status* status_;
  std::string path_ = "$";
  int depth_ = 0;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_JSON_CURSOR_H_
