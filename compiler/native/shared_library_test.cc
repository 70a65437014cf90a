#include "compiler/native/shared_library.h"

#include <filesystem>
#include <fstream>
#include <ios>
#include <iterator>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

constexpr char kCounter[] = "compiler/native/libcounter.so";

std::string CounterBytes() {
  std::ifstream file(kCounter, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

int Increment(const SharedLibrary& library) {
  return library.Find<int()>("increment").value()();
}

TEST(SharedLibraryTest, FindsFunctionsAndVariables) {
  ASSERT_OK_AND_ASSIGN(const auto library, SharedLibrary::Open(kCounter));
  ASSERT_OK_AND_ASSIGN(int* count, library.Find<int>("count"));
  *count = 41;
  EXPECT_EQ(Increment(library), 42);
  EXPECT_THAT(library.Find("decrement"), FailsWith("'decrement'"));
}

TEST(SharedLibraryTest, ABareNameIsInTheCurrentFolder) {
  EXPECT_THAT(SharedLibrary::Open("libm.so.6"), FailsWith("No such file"));
  const auto root = std::filesystem::current_path();
  std::filesystem::current_path("compiler/native");
  EXPECT_OK(SharedLibrary::Open("libcounter.so"));
  std::filesystem::current_path(root);
}

TEST(SharedLibraryTest, LibrariesFromBytesAreDistinct) {
  ASSERT_OK_AND_ASSIGN(auto first, SharedLibrary::FromBytes(CounterBytes()));
  ASSERT_OK_AND_ASSIGN(auto second, SharedLibrary::FromBytes(CounterBytes()));
  EXPECT_EQ(Increment(first), 1);
  EXPECT_EQ(Increment(second), 1);

  first = std::move(second);
  ASSERT_OK_AND_ASSIGN(auto third, SharedLibrary::FromBytes(CounterBytes()));
  EXPECT_EQ(Increment(first), 2);
  EXPECT_EQ(Increment(third), 1);
}

TEST(SharedLibraryTest, NamesAMissingFile) {
  EXPECT_THAT(SharedLibrary::Open("no/such.so"),
              FailsWith("no/such.so: cannot open the library: No such file"));
}

TEST(SharedLibraryTest, RefusesForeignBytes) {
  EXPECT_THAT(SharedLibrary::FromBytes(""), FailsWith("not a shared library"));
  EXPECT_THAT(SharedLibrary::Open("compiler"),
              FailsWith("not a shared library"));
  std::string bytes = CounterBytes();
  bytes[4] = 1;  // Claims to be 32-bit.
  EXPECT_THAT(SharedLibrary::FromBytes(bytes), FailsWith("cannot load"));
}

TEST(SharedLibraryTest, RefusesATruncatedLibrary) {
  const std::string bytes = CounterBytes();
  for (size_t size = 4; size < bytes.size(); size += 97) {
    EXPECT_THAT(SharedLibrary::FromBytes(bytes.substr(0, size)),
                FailsWith("truncated"));
  }
}

}  // namespace
}  // namespace polyloom
