// Every kernel that MindSpore emitted reads, and writes back to a kernel that computes the same.
// scripts/checks/akg_corpus.py compares the values with an independent reading.
#include "Catch.h"

#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>
#include <filesystem>

using namespace gradfuse;

namespace {

/// A hash of what each value computes. Reshapes do not count, because each user hashes the shape
/// that it sees; neither do the order of the nodes, or whether equal ones are shared.
ValueTable<std::uint64_t> meanings(const Graph &body) {
  ValueTable<std::uint64_t> meaning(body);
  for (const ValueId parameter : body.parameterValues())
    meaning[parameter] = stableHash(body.name(parameter).str());
  for (const Node &node : body.nodes()) {
    std::string text = fmt::format("{} {}", opName(node.op), node.attrs.hash());
    for (const ValueId operand : node.operands) {
      const Type &type = body.type(operand);
      text +=
          fmt::format(" {}{}", meaning[operand], type.elements() > 1 ? toString(type.shape) : "");
    }
    meaning[node.result()] = node.op == Op::Reshape ? meaning[node.operands[0]] : stableHash(text);
  }
  return meaning;
}

std::string summaryOf(const Operation &fused) {
  const Graph &body = *fused.regions.front();
  const ValueTable<std::uint64_t> meaning = meanings(body);
  std::string text = toString(fused.attrs.getOr(attr::parallelParts, {})) +
                     toString(fused.attrs.getOr(attr::coreNum, {})) + "\n";
  for (const ValueId parameter : body.parameterValues())
    text += fmt::format("in {} {}\n", body.name(parameter).str(), toString(body.type(parameter)));
  for (const Output &output : body.outputs)
    text += fmt::format("out {} {} {}\n", output.name.str(), toString(body.type(output.value)),
                        meaning[output.value]);
  return text;
}

std::vector<std::string> corpusFiles() {
  std::vector<std::string> paths;
  for (const auto &entry : std::filesystem::recursive_directory_iterator(GRADFUSE_CORPUS_FOLDER))
    if (entry.path().extension() == ".info" || entry.path().extension() == ".json")
      paths.push_back(entry.path().string());
  std::sort(paths.begin(), paths.end());
  return paths;
}

} // namespace

TEST_CASE("every kernel of the corpus writes back to an equivalent one") {
  const std::vector<std::string> paths = corpusFiles();
  REQUIRE(!paths.empty());
  for (const std::string &path : paths) {
    INFO(path);
    const Bytes file = mapFile(path);
    if (file.view().find("\"complex64\"") != std::string_view::npos) {
      CHECK_REFUSES(readAkgKernels(file.view()), "'complex64' is not supported");
      continue;
    }
    CHECK_NOTHROW([&] {
      const Operation kernel = readAkgKernels(file.view()).front();
      const AkgKernel written = writeAkgKernel(kernel, *kernel.regions.front()->header.target);
      CHECK(summaryOf(readAkgKernels(written.json).front()) == summaryOf(kernel));
    }());
  }
}
