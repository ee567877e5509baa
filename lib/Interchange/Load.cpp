#include "gradfuse/Interchange/Load.h"

#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Interchange/MindIR.h"
#include "gradfuse/Interchange/Torch.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/ForeignFile.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace gradfuse {

FileKind kindOfFile(std::string_view bytes) {
  if (looksLikeMindIR(bytes))
    return FileKind::MindIR;
  if (looksLikeTorchExport(bytes))
    return FileKind::Torch;
  // The length that begins a safetensors file can look like anything.
  if (const llvm::StringRef format = nameOfFormat(bytes); !format.empty())
    fail("this is {}; give the model as .pt2, ONNX or MindIR{}", format.str(),
         format.contains("PyTorch") ? ", such as torch.export.save writes" : "");
  const std::string_view text = llvm::StringRef(skipByteOrderMark(bytes)).ltrim();
  if (text.starts_with('{'))
    return FileKind::AkgKernel;
  if (text.starts_with("//") || text.starts_with("graph") || text.starts_with("ir_version"))
    return FileKind::TextIr;
  if (looksLikeOnnx(bytes))
    return FileKind::Onnx;
  refuseStandIn(bytes);
  fail("this is not a .pt2, ONNX or MindIR model, text IR or AKG JSON; give one of those");
}

/// A dump has a target. It was made with the flag, and holds the rules that applied.
static void refuseGradientRules(const LoadedFile &file, const Diagnostics &diagnostics) {
  const auto isDump = [](const Graph &graph) { return graph.header.target.has_value(); };
  if (file.kind != FileKind::TextIr || !llvm::all_of(file.graphs, isDump))
    fail("--grad-rules cannot apply: its rules are for the nodes of an ONNX model, and this is "
         "none; export the model to ONNX");
  diagnostics.warn("--grad-rules changes nothing: a dump keeps the rules that it was made with");
}

static std::vector<Graph> readGraphs(FileKind kind, const Bytes &bytes, const std::string &path,
                                     const ImportOptions &options, const Diagnostics &diagnostics) {
  std::vector<Graph> graphs;
  switch (kind) {
  case FileKind::Onnx:
    graphs.push_back(importOnnx(bytes, parentPath(path), options, diagnostics));
    break;
  case FileKind::MindIR:
    graphs.push_back(importMindIR(bytes, path, options, diagnostics));
    break;
  case FileKind::Torch:
    graphs.push_back(importTorch(bytes, options, diagnostics));
    break;
  case FileKind::TextIr:
    graphs = parseGraphs(bytes.view());
    break;
  case FileKind::AkgKernel:
    for (const Operation &kernel : readAkgKernels(bytes.view()))
      graphs.push_back(graphOfKernel(kernel));
    break;
  }
  return graphs;
}

LoadedFile loadFile(const std::string &path, const ImportOptions &options,
                    const Diagnostics &diagnostics) {
  return loadFile(mapFile(path), path, options, diagnostics);
}

LoadedFile loadFile(const Bytes &bytes, const std::string &path, const ImportOptions &options,
                    const Diagnostics &diagnostics) {
  const std::optional<GradientRuleFile> &rules = options.gradientRules;
  if (rules && !rules->path.empty() && options.onExternalFile)
    options.onExternalFile(rules->path);
  const auto load = [&] {
    const FileKind kind = kindOfFile(bytes.view());
    LoadedFile file{kind, readGraphs(kind, bytes, path, options, diagnostics)};
    if (rules && kind != FileKind::Onnx)
      refuseGradientRules(file, diagnostics);
    return file;
  };
  return withContext([&] { return path; }, load);
}

} // namespace gradfuse
