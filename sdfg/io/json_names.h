#ifndef POLYLOOM_SDFG_IO_JSON_NAMES_H_
#define POLYLOOM_SDFG_IO_JSON_NAMES_H_

// The words that the JSON writer and reader share.

#include <array>
#include <string_view>

namespace polyloom {

inline constexpr std::string_view kJsonFormat = "polyloom-sdfg";

// In the order of Atom::Kind.
inline constexpr auto kAtomKinds =
    std::to_array<std::string_view>({"symbol", "//", "%", "min", "max"});

// In the order of the alternatives of Node::content.
inline constexpr auto kNodeKinds = std::to_array<std::string_view>(
    {"tasklet", "map", "loop", "while", "branch", "let", "barrier", "prefetch",
     "call", "sync"});

// In the order of the alternatives of Value::content that are constants.
inline constexpr auto kConstantKinds = std::to_array<std::string_view>(
    {"none", "bool", "int", "float", "string", "device", "enum", "tensor",
     "list", "tuple", "dict"});

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_JSON_NAMES_H_
