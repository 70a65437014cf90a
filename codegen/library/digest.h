#ifndef POLYLOOM_CODEGEN_LIBRARY_DIGEST_H_
#define POLYLOOM_CODEGEN_LIBRARY_DIGEST_H_

#include <string>
#include <string_view>

namespace polyloom {

// The 128-bit XXH3 hash, in hexadecimal. Every build gives the same, so it may
// be stored. It is no defence against forgery.
std::string Digest(std::string_view bytes);

}  // namespace polyloom

#endif  // POLYLOOM_CODEGEN_LIBRARY_DIGEST_H_
