#include "gradfuse/Tensor/Safetensors.h"

#include "Catch.h"
#include "gradfuse/Support/File.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>

using namespace gradfuse;

namespace {

struct ScratchFile {
  ScratchFile() {
    llvm::SmallString<128> name;
    REQUIRE_FALSE(llvm::sys::fs::createTemporaryFile("gradfuse", "safetensors", name));
    path = name.str().str();
    remover.setFile(path);
  }

  std::string path;
  llvm::FileRemover remover;
};

std::string withLength(const std::string &header) {
  std::string file;
  for (int shift = 0; shift < 64; shift += 8)
    file += static_cast<char>(std::uint64_t{header.size()} >> shift);
  return file + header;
}

LiteralMap readContent(const std::string &content) {
  const ScratchFile file;
  writeFile(file.path, content);
  return readSafetensors(file.path);
}

/// A file of eight data bytes and one tensor.
LiteralMap readOneEntry(const std::string &dtype, const std::string &shape,
                        const std::string &offsets) {
  return readContent(withLength(R"({"x":{"dtype":")" + dtype + R"(","shape":)" + shape +
                                R"(,"data_offsets":)" + offsets + "}}") +
                     "12345678");
}

} // namespace

TEST_CASE("a file has the bytes that the format prescribes, with the widest elements first") {
  const ScratchFile file;
  writeSafetensors(file.path, {{"a", Literal::splat(DType::UInt8, {3}, 65)},
                               {"b", Literal::ofIntegers(DType::Int16, {}, {0x4342})}});
  CHECK(mapFile(file.path).view() ==
        withLength(R"({"a":{"data_offsets":[2,5],"dtype":"U8","shape":[3]},)"
                   R"("b":{"data_offsets":[0,2],"dtype":"I16","shape":[]}}       )") +
            "BCAAA");
}

TEST_CASE("every dtype, empty tensors, odd names and metadata come back") {
  LiteralMap tensors{{"empty \"\\\né", Literal::ofDoubles(DType::Float32, {2, 0}, {})}};
  for (int index = 0; index <= static_cast<int>(DType::Float64); ++index) {
    const auto dtype = static_cast<DType>(index);
    tensors.emplace(dtypeName(dtype), Literal::ofIntegers(dtype, {1, 3}, {1, 0, 100}));
  }
  const ScratchFile file;
  writeSafetensors(file.path, tensors, {{"step", "5"}});
  Metadata metadata;
  CHECK(readSafetensors(file.path, &metadata) == tensors);
  CHECK(metadata == Metadata{{"step", "5"}});

  writeSafetensors(file.path, {});
  CHECK(readSafetensors(file.path).empty());
}

TEST_CASE("a large splat is written in full") {
  const Literal splat = Literal::splat(DType::Float32, {40001}, 0.5);
  const ScratchFile file;
  writeSafetensors(file.path, {{"x", splat}});
  const Literal read = readSafetensors(file.path).at("x");
  CHECK(read.bytes().size() == 160004);
  CHECK(read.compacted() == splat);
}

TEST_CASE("a name that the format cannot hold is refused, and the old file stays") {
  const ScratchFile file;
  writeFile(file.path, "old");
  CHECK_REFUSES(writeSafetensors(file.path, {{"__metadata__", Literal()}}), "cannot hold");
  CHECK_REFUSES(writeSafetensors(file.path, {{"\xff", Literal()}}), "cannot hold");
  CHECK(mapFile(file.path).view() == "old");
}

TEST_CASE("damaged files are refused") {
  CHECK(readOneEntry("F32", "[2]", "[0,8]").size() == 1);
  CHECK_REFUSES(readContent(""), "the file is empty");
  CHECK_REFUSES(readContent("PK some other format"), "not a safetensors file");
  CHECK_REFUSES(readContent(std::string(8, '\xff') + "{}"), "not a safetensors file");
  CHECK_REFUSES(readContent(withLength("{}  ").substr(0, 10)), "truncated");
  CHECK_REFUSES(readContent(withLength("{\"x\":")), ".safetensors: ");
  CHECK_REFUSES(readContent(withLength("{\"x\":3}")), ".safetensors: ");
  CHECK_REFUSES(readOneEntry("F8_E4M3", "[8]", "[0,8]"), "tensor 'x': its dtype 'F8_E4M3'");
  CHECK_REFUSES(readOneEntry("F32", "[4]", "[0,16]"), "truncated");
  CHECK_REFUSES(readOneEntry("F64", "[2]", "[0,8]"), "takes 16 bytes");
  CHECK_REFUSES(readOneEntry("F32", "[-2]", "[0,8]"), "'shape' must be");
  CHECK_REFUSES(readOneEntry("F32", "[2.5]", "[0,8]"), "'shape' must be");
  CHECK_REFUSES(readOneEntry("F32", "[4294967296,4294967296]", "[0,0]"), "tensor 'x'");
  CHECK_REFUSES(readOneEntry("F32", "[2]", "[8,0]"), "a start and an end");
  CHECK_REFUSES(readOneEntry("F32", "[1]", "[4,8]"), "belong to no tensor");
  CHECK_REFUSES(
      readOneEntry("F32", "[2]", R"([0,8]},"y":{"dtype":"U8","shape":[],"data_offsets":[3,4])"),
      "overlap");
}
