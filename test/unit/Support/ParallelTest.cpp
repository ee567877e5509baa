#include "gradfuse/Support/Parallel.h"
#include "Catch.h"
#include "gradfuse/Support/File.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

namespace gradfuse {

TEST_CASE("the CPU quota is the least of the control groups above a process") {
  llvm::SmallString<128> folder;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("groups", folder));
  const std::string mount(folder), groups = joinPath(mount, "list");
  const auto put = [&](const std::string &name, std::string_view content) {
    createFolders(parentPath(joinPath(mount, name)));
    writeFile(joinPath(mount, name), content);
  };
  CHECK(cpuQuota(groups, mount) == 0);
  put("list", "0::/pods/one\n");
  put("pods/one/cpu.max", "max 100000\n");
  CHECK(cpuQuota(groups, mount) == 0);
  put("pods/cpu.max", "250000 100000\n");
  put("cpu.max", "800000 100000\n");
  CHECK(cpuQuota(groups, mount) == 3);

  // Version 1, in a container that sees only its own group.
  put("list", "3:cpuset:/pods\n2:cpu,cpuacct:/docker/abc\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  put("cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(cpuQuota(groups, mount) == 0);
  put("cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(cpuQuota(groups, mount) == 1);
  llvm::sys::fs::remove_directories(mount);
}

} // namespace gradfuse
