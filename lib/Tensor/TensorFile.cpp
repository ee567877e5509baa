#include "gradfuse/Tensor/TensorFile.h"

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Support/Zip.h"
#include "gradfuse/Tensor/Npy.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

namespace gradfuse {
namespace {

std::string checkpointInFolder(const std::string &folder) {
  for (const char *name : {"model.safetensors", "model.safetensors.index.json"})
    if (std::string path = joinPath(folder, name); pathExists(path))
      return path;
  fail("{} is a folder without model.safetensors or model.safetensors.index.json; name a file",
       folder);
}

bool isNpz(const ZipArchive &archive) {
  return llvm::any_of(archive.names(),
                      [](std::string_view name) { return name.ends_with(".npy"); });
}

/// A safetensors file can start with a brace too, but has a zero within its first eight bytes.
bool isShardIndex(std::string_view bytes) {
  const std::string_view text = llvm::StringRef(skipByteOrderMark(bytes)).ltrim();
  return text.starts_with('{') && bytes.substr(0, 8).find('\0') == std::string_view::npos;
}

void readShards(const std::string &indexPath, std::string_view index, TensorFile &result) {
  std::map<std::string, std::string> shardOf;
  readJson(index, [&](const Json &document) {
    if (!document.contains("weight_map"))
      fail("this is JSON, but not the index of a sharded checkpoint: it has no 'weight_map'");
    document.at("weight_map").get_to(shardOf);
  });
  std::map<std::string, LiteralMap> shards;
  for (const auto &[name, shard] : shardOf) {
    if (shard.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
      fail("the shard {} must be a file beside the index", quote(shard));
    const auto [entry, isNew] = shards.try_emplace(shard);
    if (isNew)
      entry->second =
          readSafetensors(result.paths.emplace_back(joinPath(parentPath(indexPath), shard)));
    const auto found = entry->second.find(name);
    if (found == entry->second.end())
      fail("the shard {} lacks {}; are the files of one checkpoint?", quote(shard), quote(name));
    result.tensors.insert(*found);
  }
}

} // namespace

TensorFile readTensorFile(const std::string &path, const Diagnostics &diagnostics) {
  const std::string file = isFolder(path) ? checkpointInFolder(path) : path;
  const Bytes bytes = mapFile(file);
  TensorFile result;
  result.paths = {file};
  withContext([&]() -> const std::string & { return file; },
              [&] {
                if (isShardIndex(bytes.view()))
                  return readShards(file, bytes.view(), result);
                if (looksLikeZip(bytes.view()))
                  if (const ZipArchive archive(bytes); isNpz(archive)) {
                    result.tensors = parseNpz(archive, diagnostics);
                    return;
                  }
                result.tensors = parseSafetensors(bytes, &result.metadata);
                result.isSafetensors = true;
              });
  return result;
}

} // namespace gradfuse
