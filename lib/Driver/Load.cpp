#include "gradfuse/Driver/Load.h"

#include "gradfuse/Akg/Akg.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Import/MindIR.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringRef.h>

namespace gradfuse {

using namespace std::string_view_literals;

/// What a file is that is often taken for a model, and what to do about it.
static std::string_view explainForeignFile(std::string_view bytes) {
  const std::string_view text = llvm::StringRef(skipByteOrderMark(bytes)).ltrim();
  const auto hasAt = [&](std::size_t offset, std::string_view magic) {
    return bytes.size() >= offset && bytes.substr(offset).starts_with(magic);
  };
  if (text.empty())
    return "the file is empty; download or export it again";
  if (text.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not a model; fetch the model with `git lfs pull`";
  if (text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<HTML"))
    return "this is an HTML page, not a model; download the raw file";
  if (hasAt(0, "PK\x03\x04") || hasAt(0, "\x80\x02"))
    return "this is a PyTorch checkpoint or another archive; export the model with "
           "torch.onnx.export";
  if (hasAt(4, "TFL3"))
    return "this is a TFLite model; convert it to ONNX";
  if (hasAt(5, "\0\0\0{\""sv))
    return "this is a safetensors file, which holds no graph; give the model that it belongs to";
  return {};
}

FileKind kindOfFile(std::string_view bytes) {
  if (looksLikeMindIR(bytes))
    return FileKind::MindIR;
  if (const std::string_view reason = explainForeignFile(bytes); !reason.empty())
    fail("{}", reason);
  const std::string_view text = llvm::StringRef(skipByteOrderMark(bytes)).ltrim();
  if (text.starts_with('{'))
    return FileKind::AkgKernel;
  if (text.starts_with("//") || text.starts_with("graph") || text.starts_with("ir_version"))
    return FileKind::TextIr;
  if (!looksLikeOnnx(bytes))
    fail("this is not an ONNX or MindIR model, text IR or AKG JSON; give one of those");
  return FileKind::Onnx;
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
  case FileKind::TextIr:
    graphs = parseGraphs(bytes.view());
    break;
  case FileKind::AkgKernel:
    for (const Operation &kernel : readAkgKernels(skipByteOrderMark(bytes.view())))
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
  return withContext([&] { return path; },
                     [&] {
                       const FileKind kind = kindOfFile(bytes.view());
                       return LoadedFile{kind, readGraphs(kind, bytes, path, options, diagnostics)};
                     });
}

} // namespace gradfuse
