#include "Data/ModelSaver.h"

#include "Data/Merge.h"
#include "gradfuse/Driver/Adapters.h"
#include "gradfuse/Driver/Source.h"
#include "gradfuse/Interchange/OnnxSave.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/File.h"

namespace gradfuse {

static std::optional<OnnxPool> poolOf(const CompileOptions &compiled) {
  const TrainingOptions &training = compiled.training;
  if (!training.pool)
    return std::nullopt;
  using enum OnnxPool::Kind;
  return OnnxPool{training.pool == PoolKind::First  ? First
                  : training.pool == PoolKind::Mean ? Mean
                                                    : Last,
                  training.poolMask ? compiled.originalName(*training.poolMask) : ""};
}

ModelSaver::ModelSaver(const std::string &folder) {
  const std::string path = plainOrCompressed(joinPath(folder, folder::source));
  if (!pathExists(path))
    fail("--save-model needs a folder that was compiled from an ONNX model, but there is no {}; "
         "use --save-weights",
         path);
  skeleton_ = mapFile(path);
  compiled_ = readSourceOptions(folder);
  adapters_ = readAdapters(folder);
  for (Adapter &adapter : adapters_) {
    requireMergeable(adapter);
    adapter.weight = compiled_.originalName(adapter.weight);
  }
  for (const Rename &rename : compiled_.renames)
    if (compiled_.training.newHead &&
        (rename.from == "new_head.weight" || rename.from == "new_head.bias"))
      fail("--save-model keeps the model's own names, so it cannot hold two heads with a '{}'; put "
           "the "
           "new head on the features before the old one, or use --save-weights",
           rename.from);
}

void ModelSaver::save(const Executable &executable, const std::string &path,
                      const Diagnostics &diagnostics) const {
  OnnxSaveOptions options;
  for (std::size_t i = 0; i < executable.ports.size(); ++i)
    if (executable.ports[i].role == Role::Weight)
      options.weights.emplace(compiled_.originalName(executable.ports[i].name), executable.get(i));
  for (const Adapter &adapter : adapters_)
    mergeAdapter(adapter, options);
  if (const std::optional<NewHead> &head = compiled_.training.newHead) {
    options.head = {.tensor = compiled_.originalName(head->tensor), .pool = poolOf(compiled_)};
    for (const auto &[name, type] : executable.outputs)
      if (name == "logits")
        options.head->logitsRank = type.rank();
  }
  saveOnnx(skeleton_, path, options, diagnostics);
}

} // namespace gradfuse
