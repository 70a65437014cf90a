#include "compiler/cc/compare_output.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr std::string_view kDiffers = "optimization changes the output: ";

// A number, or a run of other characters without white space.
struct Word {
  std::string_view text;
  int line;
  std::optional<double> value;
};

std::vector<Word> Split(std::string_view text) {
  std::vector<Word> words;
  const char* const end = text.data() + text.size();
  int line = 1;
  bool in_text = false;
  for (const char* next = text.data(); next < end; ++next) {
    const char* digit = next + (*next == '-' && next + 1 < end);
    if (absl::ascii_isdigit(*digit)) {
      double value = NAN;
      const char* last = std::from_chars(next, end, value).ptr;
      words.push_back({{next, last}, line, value});
      next = last - 1;
      in_text = false;
    } else if (absl::ascii_isspace(*next)) {
      line += *next == '\n';
      in_text = false;
    } else if (in_text) {
      words.back().text = {words.back().text.data(), next + 1};
    } else {
      words.push_back({{next, 1}, line, std::nullopt});
      in_text = true;
    }
  }
  return words;
}

// What one in a number's last digit is worth: 0.01 for 3.14, 0 for an integer.
double LastDigit(std::string_view number) {
  const size_t e = std::min(number.find_first_of("eE"), number.size());
  const size_t point = number.find('.');
  int exponent = 0;
  const bool scaled =
      e < number.size() && absl::SimpleAtoi(number.substr(e + 1), &exponent);
  if (point < e)
    return std::pow(10.0, exponent - static_cast<int>(e - point - 1));
  return scaled ? std::pow(10.0, exponent) : 0;
}

}  // namespace

absl::StatusOr<std::string> CompareOutput(std::string_view optimized,
                                          std::string_view plain,
                                          std::string_view plain_again,
                                          double tolerance) {
  const std::vector<Word> actual = Split(optimized);
  const std::vector<Word> expected = Split(plain);
  const std::vector<Word> again = Split(plain_again);
  if (again.size() != expected.size()) {
    return Unsupported("the plain program prints other words in each run");
  }
  size_t rounded = 0;
  size_t varying = 0;
  double worst = 0;
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const Word& a = actual[i];
    const Word& b = expected[i];
    if (b.text != again[i].text) {
      ++varying;
    } else if (a.text != b.text) {
      // %g drops zeros, so the longer of two numbers shows the precision.
      const double digit =
          LastDigit(a.text.size() > b.text.size() ? a.text : b.text);
      const double difference =
          std::abs(a.value.value_or(NAN) - b.value.value_or(NAN));
      const double size = std::max(std::abs(a.value.value_or(0)),
                                   std::abs(b.value.value_or(0)));
      const bool close =
          digit > 0 && difference <= 1.5 * digit + tolerance * size;
      if (!close) {
        return Invalid(kDiffers, "line ", b.line, " has ", a.text, " for ",
                       b.text);
      }
      ++rounded;
      if (size > 0) worst = std::max(worst, difference / size);
    }
  }
  if (actual.size() != expected.size()) {
    return Invalid(kDiffers, actual.size(), " words for ", expected.size());
  }
  if (varying == actual.size()) {
    return Unsupported("the program prints nothing that can be compared");
  }
  std::string summary =
      absl::StrCat(actual.size() - rounded - varying, " equal words");
  if (rounded > 0) {
    absl::StrAppendFormat(&summary, ", %d rounded otherwise (error %.2g)",
                          rounded, worst);
  }
  if (varying > 0)
    absl::StrAppend(&summary, ", ", varying, " that vary from run to run");
  return summary;
}

}  // namespace polyloom
