#ifndef POLYLOOM_SDFG_IO_TOKENS_H_
#define POLYLOOM_SDFG_IO_TOKENS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/dtype.h"

namespace polyloom {

// The tokens of the text form, and a position among them. The first error
// sticks and ends the input, so a parser checks status() once, when it is done.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  const absl::Status& status() const { return status_; }
  void Fail(std::string_view message);

  size_t position() const { return position_; }
  void Seek(size_t position) { position_ = position; }

  // Empty at the end.
  std::string_view Peek(size_t ahead = 0) const;
  std::string_view Take();
  bool Accept(std::string_view token);
  // Accepts `name` and an opening parenthesis.
  bool AcceptCall(std::string_view name);
  void Expect(std::string_view token);
  // Calls `element` for each element of a list with commas that ends in
  // `close`.
  void List(std::string_view close, absl::FunctionRef<void()> element);

  // Takes a word that `lookup`, such as DTypeNamed, knows.
  template <typename T>
  std::optional<T> AcceptNamed(std::optional<T> (*lookup)(std::string_view)) {
    const std::optional<T> named = lookup(Peek());
    if (named) Take();
    return named;
  }

  // A word, or a string without its quotes and escapes.
  std::string Name();
  DType Type();
  int64_t Integer();
  // The type that the literal here has without a suffix, if there is one.
  std::optional<DType> PeekLiteral() const;
  Literal LiteralOf(DType dtype);

 private:
  std::string_view text_;
  std::vector<std::string_view> tokens_;
  size_t position_ = 0;
  absl::Status status_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_TOKENS_H_
