#include "Readers.h"

#include "gradfuse/IR/TextForm.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Interchange/MindIR.h"
#include "gradfuse/Interchange/Onnx.h"
#include "gradfuse/Interchange/Torch.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Support/Zip.h"
#include "gradfuse/Tensor/Npy.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>
#include <vector>

namespace gradfuse::test {
namespace {

/// No file lies below a device, so a model's external data is never found.
constexpr const char *noFolder = "/dev/null";

/// Once a reader has accepted a file, a refusal of what it returned is a fault too.
void mustSucceed(llvm::function_ref<void()> work) {
  try {
    work();
  } catch (const Error &error) {
    failInternal("accepted, but then: {}", error.what());
  }
}

void touchElements(const Literal &literal) { stableHash(literal.bytes().view()); }

void readAsOnnx(const Bytes &bytes) {
  const Graph graph = importOnnx(bytes, noFolder, {}, {});
  mustSucceed([&] { verify(graph); });
}

void readAsMindIR(const Bytes &bytes) {
  const Graph graph = importMindIR(bytes, joinPath(noFolder, "model.mindir"), {}, {});
  mustSucceed([&] { verify(graph); });
}

void readAsTorch(const Bytes &bytes) {
  const Graph graph = importTorch(bytes, {}, {});
  mustSucceed([&] { verify(graph); });
}

void readAsTextIr(const Bytes &bytes) {
  for (const Graph &graph : parseGraphs(bytes.view()))
    mustSucceed([&] {
      const std::string text = printGraph(graph);
      ensure(printGraph(parseGraph(text)) == text, "printed IR parses back to the same text");
    });
}

void readAsAkg(const Bytes &bytes) {
  for (const Operation &kernel : readAkgKernels(bytes.view())) {
    const Graph graph = graphOfKernel(kernel);
    mustSucceed([&] { verify(graph); });
  }
}

void readAsKernelGraph(const Bytes &bytes) {
  const KernelGraph graph = readKernelGraph(bytes.view());
  mustSucceed([&] { readKernelGraph(writeKernelGraph(graph)); });
}

void readAsSafetensors(const Bytes &bytes) {
  Metadata metadata;
  for (const auto &tensor : parseSafetensors(bytes, &metadata))
    touchElements(tensor.second);
}

void readAsNpy(const Bytes &bytes) {
  if (!looksLikeZip(bytes.view()))
    return touchElements(parseNpy(bytes));
  for (const auto &array : parseNpz(ZipArchive(bytes), {}))
    touchElements(array.second);
}

} // namespace

bool readerAccepts(std::string_view reader, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(const Bytes &)> readers{
      {"onnx", readAsOnnx},
      {"mindir", readAsMindIR},
      {"pt2", readAsTorch},
      {"ir", readAsTextIr},
      {"akg", readAsAkg},
      {"kernel-graph", readAsKernelGraph},
      {"safetensors", readAsSafetensors},
      {"npy", readAsNpy},
  };
  // A block of the exact size, so that the sanitizer sees a read past the end.
  const auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  try {
    readers.at(reader)(Bytes(copy, {copy->data(), copy->size()}));
    return true;
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::Input)
      throw;
    return false;
  }
}

} // namespace gradfuse::test
