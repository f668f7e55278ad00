// Files and limits for the tests of loading and saving.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "support/budget.hpp"
#include "support/tensors.hpp"

namespace tenon::test {

namespace fs = std::filesystem;

inline std::string contents(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

/// The bytes of these numbers, little-endian.
template <class T>
std::string raw(std::initializer_list<T> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(T)};
}

struct MemoryUse {
  int64_t reserved = 0;
  int64_t resident = 0;
};

inline MemoryUse memory_use() {
  MemoryUse pages;
  std::ifstream("/proc/self/statm") >> pages.reserved >> pages.resident;
  return {pages.reserved * getpagesize(), pages.resident * getpagesize()};
}

/// Lowers a limit of this process while it lives.
class Limit {
 public:
  Limit(int resource, int64_t bytes) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered{std::min(static_cast<rlim_t>(bytes), before_.rlim_cur), before_.rlim_max};
    EXPECT_EQ(setrlimit(resource, &lowered), 0);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

/// On top of what is in use, since sanitizers reserve terabytes.
inline Limit memory_cap() { return {RLIMIT_AS, memory_use().reserved + 256 * kMiB}; }

/// Any rank, with or without elements, dense or scattered.
inline Tensor any_tensor(Random& random, DType dtype) {
  Dims sizes;
  const int64_t rank = draw(random, 0, Tensor::kMaxRank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    sizes.push_back(draw(random, 0, 29) == 0 ? 0 : draw(random, 1, rank > 3 ? 2 : 7));
  }
  const Tensor tensor = random_tensor(random, sizes, dtype, 0, dtype == DType::kBool ? 2 : 100);
  return draw(random, 0, 1) == 0 ? fenced(tensor) : scrambled(random, tensor);
}

/// Gives each test an empty folder.
class FileTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "tenon-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path& folder() const { return folder_; }
  fs::path path() const { return folder_ / "file"; }
  int64_t file_count() const { return std::distance(fs::directory_iterator(folder_), fs::directory_iterator()); }

  /// A new file at path(), so that mappings of the last one stay whole.
  fs::path file_of(std::string_view bytes) const {
    fs::remove(path());
    std::ofstream(path(), std::ios::binary) << bytes;
    return path();
  }

 private:
  fs::path folder_;
};

}  // namespace tenon::test
