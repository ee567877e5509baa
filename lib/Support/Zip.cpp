#include "gradfuse/Support/Zip.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <minizip/unzip.h>

#include <algorithm>

namespace gradfuse {
namespace {

void requireWholeZip(bool holds) {
  if (!holds)
    fail("the zip archive is truncated or damaged; download or export it again");
}

/// minizip's handle on bytes in memory.
class Unzipper {
public:
  explicit Unzipper(std::string_view bytes) : bytes_(bytes) {
    zlib_filefunc64_def access{
        .zopen64_file = [](void *self, const void *, int) { return self; },
        .zread_file = [](void *self, void *, void *to,
                         uLong size) { return of(self).take(to, size); },
        .zwrite_file = nullptr,
        .ztell64_file = [](void *self, void *) { return of(self).position_; },
        .zseek64_file = [](void *self, void *, ZPOS64_T by,
                           int from) { return of(self).seek(by, from); },
        .zclose_file = [](void *, void *) { return 0; },
        .zerror_file = [](void *, void *) { return 0; },
        .opaque = this};
    handle_ = unzOpen2_64("", &access);
    requireWholeZip(handle_ != nullptr);
  }
  Unzipper(const Unzipper &) = delete;
  Unzipper &operator=(const Unzipper &) = delete;
  ~Unzipper() { unzClose(handle_); }

  operator unzFile() const { return handle_; }

private:
  static Unzipper &of(void *self) { return *static_cast<Unzipper *>(self); }

  uLong take(void *to, uLong size) {
    const std::size_t count = bytes_.copy(static_cast<char *>(to), size, position_);
    position_ += count;
    return count;
  }

  long seek(ZPOS64_T by, int from) {
    by += from == ZLIB_FILEFUNC_SEEK_CUR   ? position_
          : from == ZLIB_FILEFUNC_SEEK_END ? bytes_.size()
                                           : 0;
    position_ = std::min<ZPOS64_T>(by, bytes_.size());
    return position_ == by ? 0 : -1;
  }

  std::string_view bytes_;
  ZPOS64_T position_ = 0;
  unzFile handle_ = nullptr;
};

} // namespace

ZipArchive::ZipArchive(Bytes file) : file_(std::move(file)) {
  const Unzipper zip(file_.view());
  const std::uint64_t limit =
      std::max<std::uint64_t>(limits::decompressedBytes, limits::compressionRatio * file_.size());
  std::uint64_t inflated = 0;
  std::string name(UINT16_MAX, '\0');
  for (int status = unzGoToFirstFile(zip); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(zip)) {
    unz_file_info64 info{};
    unz64_file_pos entry{};
    requireWholeZip(status == UNZ_OK && unzGetFilePos64(zip, &entry) == UNZ_OK &&
                    unzGetCurrentFileInfo64(zip, &info, name.data(), name.size(), nullptr, 0,
                                            nullptr, 0) == UNZ_OK);
    if ((info.flag & 1) != 0)
      fail("the zip archive is encrypted; decrypt it first");
    const bool isCompressed = info.compression_method != 0;
    inflated += isCompressed ? std::min<std::uint64_t>(info.uncompressed_size, limit + 1) : 0;
    if (inflated > limit)
      fail("the zip archive holds more than the limit of {}; store it without compression",
           formatBytes(static_cast<std::int64_t>(limit)));
    members_[name.substr(0, info.size_filename)] = {entry.pos_in_zip_directory, entry.num_of_file,
                                                    info.uncompressed_size, isCompressed};
  }
}

std::vector<std::string_view> ZipArchive::names() const {
  std::vector<std::string_view> names;
  names.reserve(members_.size());
  for (const auto &member : members_)
    names.emplace_back(member.first);
  return names;
}

Bytes ZipArchive::read(std::string_view name) const {
  const auto found = members_.find(name);
  if (found == members_.end())
    fail("the zip archive lacks {}; export it again", quote(name));
  const Member &member = found->second;
  const Unzipper zip(file_.view());
  const unz64_file_pos entry{member.entryOffset, member.entryNumber};
  requireWholeZip(unzGoToFilePos64(zip, &entry) == UNZ_OK && unzOpenCurrentFile(zip) == UNZ_OK);
  if (!member.isCompressed) {
    const std::uint64_t start = unzGetCurrentFileZStreamPos64(zip);
    requireWholeZip(start <= file_.size() && member.size <= file_.size() - start);
    return file_.share(file_.view().substr(start, member.size));
  }
  std::string content(member.size, '\0');
  for (std::size_t done = 0; done < content.size();) {
    const int count = unzReadCurrentFile(zip, &content[done],
                                         std::min<std::size_t>(content.size() - done, INT32_MAX));
    requireWholeZip(count > 0);
    done += count;
  }
  requireWholeZip(unzCloseCurrentFile(zip) == UNZ_OK);
  return Bytes(std::move(content));
}

} // namespace gradfuse
