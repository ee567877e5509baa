// A safetensors file is a 64-bit little-endian length, a JSON header of that length, and the
// tensors' bytes, which the header's ranges must cover without gap or overlap.
#include "gradfuse/Tensor/Safetensors.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/ForeignFile.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/Endian.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <vector>

namespace gradfuse {
namespace {

constexpr std::size_t lengthBytes = 8;
/// The format's own limit.
constexpr std::uint64_t maxHeaderBytes = 100'000'000;
constexpr std::string_view metadataKey = "__metadata__";

/// In the order of DType.
constexpr std::array<std::string_view, 13> dtypeCodes = {
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};
static_assert(dtypeCodes.size() == static_cast<std::size_t>(DType::Float64) + 1);

using ByteRange = std::pair<std::size_t, std::size_t>;

std::size_t storedBytes(const Type &type) { return type.elements() * byteWidth(type.dtype); }

DType readDType(const std::string &code) {
  const auto *found = llvm::find(dtypeCodes, code);
  if (found == dtypeCodes.end())
    fail("its dtype {} is not supported; convert it to F16, BF16 or F32", quote(code));
  return static_cast<DType>(found - dtypeCodes.begin());
}

Ints readSizes(const Json &entry, const char *key) {
  const auto isSize = [](const Json &item) {
    return item.is_number_unsigned() && item.get<std::uint64_t>() <= INT64_MAX;
  };
  const Json &list = entry.at(key);
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), isSize))
    fail("'{}' must be a list of integers that are not negative", key);
  Ints sizes;
  for (const Json &item : list)
    sizes.push_back(item.get<std::int64_t>());
  return sizes;
}

Literal readEntry(const Json &entry, const Bytes &data, std::vector<ByteRange> &ranges) {
  const Type type{readDType(entry.at("dtype").get<std::string>()), readSizes(entry, "shape")};
  if (type.shape.size() > maxRank)
    fail("its rank is {}, and the most is {}", type.rank(), maxRank);
  const Ints offsets = readSizes(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    fail("'data_offsets' must be a start and an end, but is {}", toString(offsets));
  const auto [begin, end] = ranges.emplace_back(offsets[0], offsets[1]);
  if (end > data.size())
    fail("it ends at byte {} of the data, which has {}; is the file truncated?", end, data.size());
  if (end - begin != storedBytes(type))
    fail("{} takes {} bytes, but it has {}", toString(type), storedBytes(type), end - begin);
  return {type.dtype, type.shape, data.share(data.view().substr(begin, end - begin))};
}

void checkCoverage(std::vector<ByteRange> ranges, std::size_t dataBytes) {
  ranges.emplace_back(dataBytes, dataBytes);
  llvm::sort(ranges);
  std::size_t covered = 0;
  for (const auto &[begin, end] : ranges) {
    if (begin < covered)
      fail("two tensors overlap at byte {} of the data", begin);
    if (begin > covered)
      fail("bytes {} to {} of the data belong to no tensor", covered, begin);
    covered = end;
  }
}

[[noreturn]] void refuseOtherFormat(std::string_view file) {
  refuseStandIn(file);
  const std::string_view format = nameOfFormat(file);
  if (format.empty())
    fail("not a safetensors file: it does not start with a length and a JSON header");
  fail("not a safetensors file, but {}; {}", format,
       format == "a .npy file" ? "give it with --input NAME=FILE" : "save its tensors as one");
}

std::string_view headerOf(std::string_view file) {
  if (file.size() <= lengthBytes || file[lengthBytes] != '{')
    refuseOtherFormat(file);
  const std::uint64_t length = llvm::support::endian::read64le(file.data());
  if (length > maxHeaderBytes)
    fail("not a safetensors file: its header would have {} bytes", length);
  if (length > file.size() - lengthBytes)
    fail("its header has {} bytes, but the file has {}; is it truncated?", length, file.size());
  return file.substr(lengthBytes, length);
}

bool isUtf8(const std::string &text) {
  const auto *begin = reinterpret_cast<const llvm::UTF8 *>(text.data());
  return llvm::isLegalUTF8String(&begin, begin + text.size()) != 0;
}

using NamedLiteral = LiteralMap::value_type;

/// With its length, and padded with spaces so that the data is aligned.
std::string headerFor(llvm::ArrayRef<const NamedLiteral *> tensors, const Metadata &metadata) {
  Json document = Json::object();
  if (!metadata.empty())
    document[std::string(metadataKey)] = metadata;
  std::size_t offset = 0;
  for (const NamedLiteral *tensor : tensors) {
    const auto &[name, literal] = *tensor;
    if (name == metadataKey || !isUtf8(name))
      fail("a safetensors file cannot hold a tensor named {}; use --rename", quote(name));
    const Type &type = literal.type();
    if (storedBytes(type) > limits::tensorBytes)
      fail("tensor {} is {}, which takes more than the limit of {}", quote(name), toString(type),
           formatBytes(limits::tensorBytes));
    Json &entry = document[name];
    entry["dtype"] = dtypeCodes[static_cast<std::size_t>(type.dtype)];
    entry["shape"] = std::vector<std::int64_t>(type.shape.begin(), type.shape.end());
    entry["data_offsets"] = Json::array({offset, offset + storedBytes(type)});
    offset += storedBytes(type);
  }
  std::string header = std::string(lengthBytes, '\0') + compactJson(document);
  header.resize(ceilDiv(header.size(), lengthBytes) * lengthBytes, ' ');
  llvm::support::endian::write64le(header.data(), header.size() - lengthBytes);
  return header;
}

void writeElements(OutputFile &file, const Literal &literal) {
  if (!literal.isSplat())
    return file.write(literal.bytes().view());
  constexpr std::size_t pieceBytes = 1 << 16;
  const std::size_t total = storedBytes(literal.type());
  std::string piece(literal.bytes().view());
  while (piece.size() < std::min(total, pieceBytes))
    piece += piece;
  for (std::size_t done = 0; done < total; done += piece.size())
    file.write(std::string_view(piece).substr(0, total - done));
}

} // namespace

LiteralMap parseSafetensors(const Bytes &file, Metadata *metadata) {
  const std::string_view header = headerOf(file.view());
  const Bytes data = file.share(file.view().substr(lengthBytes + header.size()));
  LiteralMap tensors;
  std::vector<ByteRange> ranges;
  readJson(header, [&](const Json &document) {
    for (const auto &item : document.items())
      if (item.key() != metadataKey)
        tensors[item.key()] = withContext([&] { return "tensor " + quote(item.key()); },
                                          [&] { return readEntry(item.value(), data, ranges); });
      else if (metadata && !item.value().is_null())
        *metadata = item.value().get<Metadata>();
  });
  checkCoverage(std::move(ranges), data.size());
  return tensors;
}

LiteralMap readSafetensors(const std::string &path, Metadata *metadata) {
  const Bytes file = mapFile(path);
  return withContext([&] { return path; }, [&] { return parseSafetensors(file, metadata); });
}

void writeSafetensors(const std::string &path, const LiteralMap &tensors, const Metadata &metadata,
                      Durability durability) {
  // With the widest elements first, every tensor is aligned, and a reader need not copy it.
  std::vector<const NamedLiteral *> ordered;
  for (const NamedLiteral &tensor : tensors)
    ordered.push_back(&tensor);
  llvm::stable_sort(ordered, [](const NamedLiteral *a, const NamedLiteral *b) {
    return byteWidth(a->second.type().dtype) > byteWidth(b->second.type().dtype);
  });
  const std::string header = headerFor(ordered, metadata);
  OutputFile file(path, durability);
  std::int64_t bytes = std::ssize(header);
  for (const NamedLiteral *tensor : ordered)
    bytes += deviceBytes(tensor->second.type());
  file.reserve(bytes);
  file.write(header);
  for (const NamedLiteral *tensor : ordered)
    writeElements(file, tensor->second);
  file.commit();
}

} // namespace gradfuse
