// What both formats promise about the file system.
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <numeric>

#include "files.hpp"
#include "support/child.hpp"
#include "tenon/io/npy.hpp"
#include "tenon/io/safetensors.hpp"

namespace tenon::test {
namespace {

enum class Format { kNpy, kSafetensors };

class Files : public FileTest, public testing::WithParamInterface<Format> {
 protected:
  static void save(const fs::path& path, const Tensor& tensor = Tensor::of({1.0F})) {
    GetParam() == Format::kNpy ? save_npy(path, tensor) : save_safetensors(path, {{"a", tensor}});
  }
  static Tensor load(const fs::path& path) {
    return GetParam() == Format::kNpy ? load_npy(path) : at(load_safetensors(path), "a");
  }

  void expect_only_the_old_file() const {
    EXPECT_EQ(contents(path()), "old");
    EXPECT_EQ(file_count(), 1);
  }
};

/// Mounts 64 KiB of space that only this process sees.
bool mount_small_disk(const fs::path& folder) {
  const std::string user = "0 " + std::to_string(geteuid()) + " 1";
  const std::string group = "0 " + std::to_string(getegid()) + " 1";
  const auto put = [](const char* file, const std::string& text) {
    return static_cast<bool>(std::ofstream(file) << text << std::flush);
  };
  return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && put("/proc/self/setgroups", "deny") &&
         put("/proc/self/uid_map", user) && put("/proc/self/gid_map", group) &&
         mount("small", folder.c_str(), "tmpfs", 0, "size=64k") == 0;
}

Tensor counting(int64_t count) {
  Tensor tensor = Tensor::empty(count, DType::kInt32);
  const std::span<int32_t> numbers = tensor.span<int32_t>();
  std::iota(numbers.begin(), numbers.end(), 0);
  return tensor;
}

TEST_P(Files, AFullDiskLeavesTheOldFile) {
  const Tensor large = counting(kMiB);
  const bool ran = try_in_child([&] {
    if (!mount_small_disk(folder())) return false;
    EXPECT_ERROR(save(file_of("old"), large), FileError, "No space left");
    expect_only_the_old_file();
    return true;
  });
  if (!ran) GTEST_SKIP() << "This system lets no process mount a disk of its own.";
}

TEST_P(Files, ASizeLimitLeavesTheOldFileAndTheProcess) {
  save(path(), counting(100));
  const auto bytes = static_cast<int64_t>(fs::file_size(path()));
  const auto save_within = [&](int64_t allowed) {
    const Limit limit(RLIMIT_FSIZE, allowed);
    save(path(), counting(100));
  };
  file_of("old");
  EXPECT_ERROR(save_within(bytes - 1), FileError, "file size limit");
  expect_only_the_old_file();
  save_within(bytes);
  EXPECT_EQ(fs::file_size(path()), bytes);
}

TEST_P(Files, AWriteThatFailsHalfwayLeavesTheOldFile) {
  constexpr size_t kBytes = 2 * kMiB;
  auto* pages = static_cast<uint8_t*>(mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + kMiB, static_cast<size_t>(getpagesize()), PROT_NONE), 0);
  EXPECT_ERROR(save(file_of("old"), Tensor::from_blob(pages, kBytes)), FileError, "cannot write");
  expect_only_the_old_file();
  munmap(pages, kBytes);
}

TEST_P(Files, SavesLargeViewsInBoundedMemory) {
  const Tensor all = counting(6 * kMiB);
  for (const Dims& sizes : {Dims(-1, 2), Dims(2, -1, 2), Dims(3, 1024, -1, 2)}) {
    const Tensor odd = all.reshape(sizes).select(-1, 1);
    const auto save_within = [&](int64_t bytes) {
      const Budget budget(bytes);
      save(path(), odd);
    };
    file_of("old");
    EXPECT_THROW(save_within(kMiB), OutOfMemory);
    expect_only_the_old_file();
    save_within(5 * kMiB);
    const Tensor loaded = load(path());
    ASSERT_EQ(loaded.sizes(), odd.sizes());
    const int32_t* numbers = loaded.span<int32_t>().data();
    for (int64_t i = 0, count = loaded.numel(); i < count; ++i) {
      if (numbers[i] != 2 * i + 1) FAIL() << "element " << i << " is " << numbers[i];
    }
  }
}

TEST_P(Files, SavesEveryLengthAroundABufferful) {
  for (const int64_t middle : {kMiB / 16, kMiB / 8, kMiB / 4}) {
    for (int64_t count = middle - 34; count <= middle + 2; count += 2) {
      const Tensor tensor = counting(count);
      save(path(), tensor);
      const std::string_view bytes(static_cast<const char*>(tensor.const_data_ptr()), static_cast<size_t>(count) * 4);
      EXPECT_TRUE(contents(path()).ends_with(bytes)) << count;
      EXPECT_EQ(load(path()).numel(), count);
    }
  }
}

TEST_P(Files, KeepsPermissionsAndLinks) {
  const mode_t mask = umask(0027);
  save(path());
  EXPECT_EQ(fs::status(path()).permissions(), fs::perms{0640});
  fs::permissions(path(), fs::perms{0604});
  fs::create_symlink("file", folder() / "link");
  save(folder() / "link", Tensor::of({2.0F}));
  umask(mask);
  EXPECT_TRUE(fs::is_symlink(folder() / "link"));
  EXPECT_EQ(fs::status(path()).permissions(), fs::perms{0604});
  EXPECT_EQ(load(path()).at<float>(0), 2);
}

TEST_P(Files, LeavesAReadOnlyFileAlone) {
  constexpr uid_t kNobody = 65534;
  fs::permissions(file_of("old"), fs::perms{0444});
  fs::permissions(folder(), fs::perms::all);
  const bool ran = try_in_child([&] {
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;
    EXPECT_ERROR(save(path()), FileError, "Permission denied");
    return true;
  });
  if (!ran) GTEST_SKIP() << "Root may write any file, and there is no other user.";
  expect_only_the_old_file();
}

TEST_P(Files, TakesTheLongestName) {
  const fs::path longest = folder() / std::string(255, 'x');
  save(longest);
  EXPECT_EQ(load(longest).at<float>(0), 1);
}

TEST_P(Files, RefusesWhatIsNoFile) {
  ASSERT_EQ(mkfifo((folder() / "pipe").c_str(), 0600), 0);
  fs::create_symlink("loop", folder() / "loop");
  const std::vector<std::pair<fs::path, std::string>> places = {
      {folder(), "it is a folder"},
      {folder() / "pipe", "not a regular file"},
      {folder() / "loop", "symbolic links"},
      {folder() / "no" / "file", "No such file"},
      {"", "No such file"},
      {folder() / std::string("a\0b", 3), "null character"},
  };
  for (const auto& place : places) {
    EXPECT_ERROR(load(place.first), FileError, place.second);
    EXPECT_ERROR(save(place.first), FileError, place.second);
  }
  EXPECT_EQ(file_count(), 2);
}

TEST_P(Files, KeepsNoFileOpen) {
  const auto open_files = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = open_files();
  save(path());
  const Tensor kept = load(path());
  EXPECT_THROW(load(folder()), FileError);
  EXPECT_THROW(load(file_of("damaged, and long enough")), FileError);
  EXPECT_EQ(open_files(), before);
}

INSTANTIATE_TEST_SUITE_P(Each, Files, testing::Values(Format::kNpy, Format::kSafetensors),
                         [](const auto& format) { return format.param == Format::kNpy ? "npy" : "safetensors"; });

}  // namespace
}  // namespace tenon::test
