// The option table: a row for each flag of `compile`, which ties it to its field in CompileOptions.
//
// `Table` is whatever wants to see the rows. A FlagTable parses them and prints their help, for the
// program and the C++ API alike; Source.cpp writes them to report.json and reads them back.
#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Support/Flags.h"

#include <fmt/core.h>

namespace gradfuse {

void parseInputShape(llvm::StringRef text, std::string_view form,
                     std::map<std::string, Shape> &shapes);
using DimLists = std::map<std::string, Ints>;
/// `dims` gets the first value. A list is refused unless there are `lists` to take it.
void parseDim(llvm::StringRef text, std::string_view form,
              std::map<std::string, std::int64_t> &dims, DimLists *lists);
void parseBind(llvm::StringRef text, std::string_view form, BoundValues &values);
void parseGradientRules(llvm::StringRef text, std::string_view form,
                        std::optional<GradientRuleFile> &file);
void parseRename(llvm::StringRef text, std::string_view form, std::vector<Rename> &renames);
void parseSize(llvm::StringRef text, std::string_view form, std::optional<std::int64_t> &bytes);
FlagChoices<TargetKind> targetChoices();
FlagChoices<Precision> precisionChoices();

template <class Table>
void addShapeRows(Table &table, ImportOptions &options, DimLists *lists = nullptr) {
  table.heading("The model");
  table.addParsed("input-shape=NAME:2x3x4", options.inputShapes,
                  "Binds the dims of an input, or raises a batch of 1", parseInputShape);
  table.addParsed("dim=NAME:8", options.dims,
                  lists ? "Binds a named dim; a list such as 8,1 gives an entry for each"
                        : "Binds a named dim",
                  [lists](llvm::StringRef text, std::string_view form, auto &dims) {
                    parseDim(text, form, dims, lists);
                  });
  table.addParsed("bind=NAME=VALUE", options.values,
                  "Makes an input a constant: a number, a list or a .npy file", parseBind);
  table.addParsed("grad-rules=FILE", options.gradientRules,
                  "ONNX functions: OP_grad is the gradient rule of OP, and OP defines an op",
                  parseGradientRules);
}

/// The options that decide what is computed. report.json records these as `source`.
template <class Table>
void addSourceRows(Table &table, CompileOptions &options, DimLists *lists = nullptr) {
  addShapeRows(table, options.import, lists);
  table.addParsed("rename=OLD=NEW", options.renames, "Renames a tensor of the model", parseRename);
  options.training.addRows(table);
}

/// The options that decide how it is computed, and what is shown on the way.
inline void addMethodRows(FlagTable &table, CompileOptions &options) {
  table.heading("Target");
  table.addChoice("target=TARGET", options.target,
                  fmt::format("What to compile for (default: the file's own, or {})",
                              targetName(defaultTarget)),
                  targetChoices());
  table.addChoice("codegen=KIND", options.codegen,
                  "Who builds the fused kernels (default: native on cpu, else akg)",
                  {{codegenName(Codegen::Akg), Codegen::Akg, "AKG; MindSpore runs the other ops"},
                   {codegenName(Codegen::Native), Codegen::Native, "gradfuse, which fuses more"}});
  table.addChoice("precision=KIND", options.precision, "Default: the one that suits the target",
                  precisionChoices());
  table.addChoice("weight-layout=KIND", options.device.weightLayout,
                  "How weights are stored while running",
                  {{"device", WeightLayout::Device, "as their kernels want them (default)"},
                   {"plain", WeightLayout::Plain, "as in the model"}});
  table.addChoice("layout=KIND", options.device.layout, "How formats are chosen",
                  {{"global", LayoutSearch::Global, "over the whole graph (default)"},
                   {"greedy", LayoutSearch::Greedy, "node by node, as MindSpore does"}});
  table.addParsed("memory-budget=SIZE", options.memoryBudget,
                  "Recomputes forward values until the arena fits, such as 512MiB", parseSize);
  table.addParsed("bucket-size=SIZE", options.bucketBytes,
                  "For --data-parallel: the most bytes in one exchange", parseSize);
  table.add("op-info=FILE", options.device.opInfoFiles,
            "Extends or overrides the target's op table");

  table.heading("Generated code");
  table.add("name=NAME", options.name,
            "The prefix of files and symbols (default: the model's stem)");
  table.add("cpu=KIND", options.cpu,
            "generic, avx2, avx512 or neon (default: as the C compiler's flags say)");
  table.addChoice("library=KIND", options.library, "Who computes products and convolutions in C",
                  {{mathLibraryName(MathLibrary::Builtin), MathLibrary::Builtin,
                    "gradfuse's own code (default)"},
                   {mathLibraryName(MathLibrary::OneDnn), MathLibrary::OneDnn,
                    "oneDNN, which must be installed"}});

  table.heading("Fusion");
  table.add("O=LEVEL", options.level, "0 to 3 (default 2); -O0 fuses nothing");
  table.add("graph-kernel-flags=FLAGS", options.fusion.graphKernelFlags, "MindSpore's flag string");
  table.add("explain-fusion", options.fusion.explain, "Says why each edge was left unfused");

  table.heading("Looking inside");
  AutodiffOptions &rules = options.training.autodiff;
  table.addChoice("dump-ir=WHEN", options.dumps, "What compile writes to DIR/ir",
                  {{"none", DumpLevel::None, "nothing"},
                   {"stages", DumpLevel::Stages, "the graph after each stage (default)"},
                   {"passes", DumpLevel::Passes, "also after each pass"}});
  table.add("dump-bprop", rules.dumpRules, "Writes each gradient rule's expansion to DIR/ir/bprop");
  table.add("no-bprop-cache", rules.noCache, "Expands every gradient rule afresh");
  table.addChoice("infer=WHEN", rules.inference, "When gradient rules infer types",
                  {{"lazy", Inference::Lazy, "when asked for (default)"},
                   {"immediate", Inference::Immediate, "for each node as it is made"}});
  table.add("stats", options.showStats, "Prints cache hits and inference counts");
  table.add("time-passes", options.showTimes, "Prints where the time went");
}

/// The options that only matter when an output folder is written.
inline void addFolderRows(FlagTable &table, CompileOptions &options) {
  table.add("with-eval", options.withEval,
            "Adds a forward entry in evaluation mode beside each training entry");
  table.add("depfile=FILE", options.depfile, "Lists the files that were read, for Make and Ninja");
  table.add("emit-onnx=FILE", options.emitOnnx, "Also writes the step as standard ONNX");
  table.add("compress", options.compress, "Writes dumps and the kernel graph as .zst");
}

} // namespace gradfuse
