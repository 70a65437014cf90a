#include "compiler/explain/text.h"

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace polyloom::explain {
namespace {

using absl::StrAppend;
using absl::StrCat;

// One line, which cannot drive a terminal.
std::string Line(std::string_view text) {
  std::string line;
  for (size_t i = 0; i < text.size(); ++i) {
    // U+0080 to U+009F are controls too.
    const bool is_second_byte = i > 0 && text[i - 1] == '\xC2';
    const auto is_control_tail = [&](size_t at) {
      return at < text.size() && (text[at] & 0xE0) == 0x80;
    };
    if (text[i] == '\t') {
      line += ' ';
    } else if (absl::ascii_iscntrl(text[i]) ||
               (text[i] == '\xC2' && is_control_tail(i + 1)) ||
               (is_second_byte && is_control_tail(i))) {
      absl::StrAppendFormat(&line, "\\x%02x",
                            static_cast<unsigned char>(text[i]));
    } else {
      line += text[i];
    }
  }
  return line + "\n";
}

std::string Paragraph(const Explanation& explanation, const Layers& layers) {
  const Site& site = explanation.sites[layers.members.front()];
  const SourceLocation& location = site.location;
  std::string title = layers.name;
  if (layers.members.size() > 1) {
    StrAppend(&title, " (", layers.members.size(), " alike)");
  }
  if (!location.label.empty() && !location.file.empty()) {
    const SourceLocation place{std::filesystem::path(location.file).filename(),
                               location.line};
    StrAppend(&title, " at ", place.ToString());
  }
  std::string text = Line(StrCat(title, ": ", site.summary));
  for (const Remark& remark : site.remarks) {
    std::string line = absl::StrFormat("  %-15s ", Heading(remark));
    for (const Words& words : explanation.Render(site, remark))
      line += words.text;
    text += Line(line);
  }
  return text;
}

}  // namespace

std::string ToText(const Explanation& explanation) {
  std::string text =
      Line(StrCat(explanation.input, ", ", explanation.settings));
  if (explanation.is_c && !explanation.graphs.empty())
    text += Line(kRegionsMayDecline);
  if (explanation.layers.empty()) {
    text +=
        explanation.is_c ? "\nIt has no loops.\n" : "\nIt computes nothing.\n";
  }
  std::optional<size_t> current;
  for (const Layers& layers : explanation.layers) {
    const std::optional<size_t> graph =
        explanation.sites[layers.members.front()].graph;
    if (graph && graph != current) {
      current = graph;
      const Sdfg& source = explanation.graphs[*graph].source;
      if (const std::string sizes = TypicalSizes(source); !sizes.empty()) {
        StrAppend(
            &text, "\n",
            Line(StrCat(explanation.is_c ? "In " + source.name + ", c" : "C",
                        "hoices and counts are for ", sizes, ".")));
      }
    }
    StrAppend(&text, "\n", Paragraph(explanation, layers));
  }
  if (!explanation.remarks.empty()) text += "\n";
  for (const std::string& remark : explanation.remarks) text += Line(remark);
  return text;
}

}  // namespace polyloom::explain
