#include "gradfuse/Support/File.h"
#include "Catch.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>

using namespace gradfuse;

TEST_CASE("a file is replaced only by a commit, and keeps its permissions") {
  namespace fs = std::filesystem;
  llvm::SmallString<128> folder;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("gradfuse-file", folder));
  const std::string path = joinPath(folder.str(), "weights");
  const fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  writeFile(path, "old");
  fs::permissions(path, secret);
  {
    OutputFile abandoned(path);
    abandoned.write("new");
    abandoned.flush();
  }
  CHECK(mapFile(path).view() == "old");
  writeFile(path, "new");
  CHECK(mapFile(path).view() == "new");
  CHECK(fs::status(path).permissions() == secret);
  CHECK(fs::remove_all(folder.c_str()) == 2);
}
