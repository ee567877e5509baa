#include "Subject.h"

#include "AkgReview.h"
#include "Check/Gradients.h"
#include "Native/Native.h"
#include "Ranks/Agreement.h"
#include "Ranks/Cores.h"
#include "Reference/Reference.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Training/Training.h"

namespace gradfuse {

Subject::Subject(const RunOptions &options, const GivenTensors &given, Ranks &ranks,
                 const Diagnostics &diagnostics)
    : options_(options), ranks_(ranks), diagnostics_(diagnostics) {
  std::optional<FolderReader> reader;
  if (isFolder(options.path))
    reader.emplace(options.path);
  if (!options.saveModel.empty())
    modelSaver_.emplace(options.path);
  if (reader)
    readFolderAndGraphs(*reader, given);
  else
    importFile(given);
}

void Subject::readFolderAndGraphs(const FolderReader &reader, const GivenTensors &given) {
  folder_ = readFolder(reader);
  reviewAkgKernels(folder_->program, diagnostics_);
  if (!options_.check.empty() || options_.checksGradients)
    checker_.emplace(reader, *folder_, given, options_);
  for (std::size_t entry = 0; entry < folder_->program.entries.size(); ++entry) {
    const std::string path = reader.pathOf(folder::ofEntry(entry, folder::plannedGraph));
    if (checker_ || (!folder_->program.entries[entry].label.evaluates && pathExists(path)))
      plannedTexts_[entry] = mapFile(path);
  }
}

void Subject::setRankInput() {
  StepInterface &step = folder_->interface;
  for (EntryInterface &entry : step.entries)
    for (Port &port : llvm::make_second_range(entry.inputs))
      if (port.name == rankInputName)
        port.initial =
            Literal::splat(port.type.dtype, port.type.shape, static_cast<double>(ranks_.rank()));
  step.describe(step.selected);
}

void Subject::importFile(const GivenTensors &given) {
  const auto addPath = [&](const std::string &path) { paths_.push_back(path); };
  ImportOptions importing = options_.import;
  importing.givenInputs = given.tensors;
  importing.trains = options_.checksGradients;
  importing.onExternalFile = addPath;
  paths_ = {options_.path};
  LoadedFile file = loadFile(options_.path, importing, diagnostics_);
  if (file.graphs.size() != 1 && file.kind != FileKind::AkgKernel)
    fail("{} holds {}; only one can be run", options_.path, plural(file.graphs.size(), "graph"));
  graph_ = file.graphs.size() == 1 ? std::move(file.graphs.front()) : joinKernels(file.graphs);
  if (file.kind == FileKind::AkgKernel)
    reviewAkgKernels(graph_, diagnostics_);
  if (options_.checksGradients)
    imported_ = graph_;
  lowerDropouts(graph_, options_.seed);
  evaluator_ = executableOfGraph(graph_);
}

std::int64_t Subject::checkGradients(const Executable &executable) const {
  if (checker_) {
    auto [model, options] = checker_->importedGraph(executable.selected);
    return gradfuse::checkGradients(std::move(model), std::move(options), executable, diagnostics_);
  }
  CompileOptions options;
  options.training.grad = GradSet::All;
  options.training.seed = options_.seed;
  Graph model = imported_;
  // Native code keeps attention as one op, with a rule of its own.
  model.header.target = model.header.target.value_or(TargetKind::Cpu);
  return gradfuse::checkGradients(std::move(model), options, executable, diagnostics_);
}

std::pair<Engine, std::unique_ptr<Executable>> Subject::start() {
  const unsigned threads = threadsOfRank(options_.threads, ranks_, diagnostics_);
  std::pair<Engine, std::unique_ptr<Executable>> started;
  ranks_.together([&] { started = makeExecutable(threads); });
  if (ranks_.count() > 1) {
    requireOneEngine(started.first, ranks_);
    started.second->connect(ranks_);
  }
  return started;
}

std::pair<Engine, std::unique_ptr<Executable>> Subject::makeExecutable(unsigned threads) {
  const bool canBeNative = folder_ && sourceWriterOf(folder_->program.graph()) != nullptr;
  if (options_.engine == Engine::Native && !canBeNative)
    fail("--engine=native runs only folders that were compiled with --target=cpu, or with "
         "--target=gpu --codegen=native");
  const bool wantsNative = canBeNative && options_.engine != Engine::Reference;
  if (options_.profile && !wantsNative)
    fail("--profile needs the native engine, which runs folders compiled with --target=cpu, or "
         "with --target=gpu --codegen=native");
  if (!folder_)
    return {Engine::Reference, std::move(evaluator_)};

  // While the file of the weights stays mapped, it doubles the memory that they take.
  for (Port &port : folder_->interface.ports)
    if (port.role != Role::Input)
      port.initial.reset();
  const NativeOptions native{options_.profile, threads, ranks_.count() > 1,
                             static_cast<int>(ranks_.rankOnMachine())};
  if (wantsNative)
    if (auto executable = nativeExecutableOfFolder(*folder_, native, diagnostics_))
      return {Engine::Native, std::move(executable)};
  return {Engine::Reference, executableOfFolder(*folder_)};
}

Graph Subject::graph(std::size_t entry) const {
  if (!folder_)
    return graph_;
  const std::string name = folder::ofEntry(entry, folder::plannedGraph);
  if (!plannedTexts_.contains(entry))
    fail("the folder has no {}", name);
  return withContext([&] { return joinPath(options_.path, name); },
                     [&] { return parseGraph(plannedTexts_.at(entry).view()); });
}

llvm::ArrayRef<KernelEntry> Subject::kernels(std::size_t entry) const {
  return folder_ ? llvm::ArrayRef<KernelEntry>(folder_->program.entries[entry].graph.kernels)
                 : llvm::ArrayRef<KernelEntry>();
}

} // namespace gradfuse
