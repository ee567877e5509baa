// The parts of the Ascend back end, which Backend.cpp puts together.
#pragma once

#include "gradfuse/Target/Passes.h"

namespace gradfuse::target::ascend {

// Table/
OpTable makeOpTable(const TargetOptions &options);
std::string_view support(Op op);
/// Reads a JSON file in the schema that docs/targets.md describes.
void readOpInfoFile(const std::string &path, std::string_view text, OpTable &table);

// Rewrite/
void makeDepthwise(Graph &graph, const TargetContext &context);
void makeInferGrad(Graph &graph, const TargetContext &context);
void splitNormalizations(Graph &graph, const TargetContext &context);
void splitUnfusedNormalizations(Graph &graph, const TargetContext &context);
void densifyCrossEntropy(Graph &graph, const TargetContext &context);
void foldBiases(Graph &graph, const TargetContext &context);
void flattenTuples(Graph &graph, const TargetContext &context);
void finishLibraryKernels(Graph &graph, const TargetContext &context);

// Select/
void selectPrecision(Graph &graph, const TargetContext &context);
void cleanPadding(Graph &graph, const TargetContext &context);
void splitTransData(Graph &graph, const TargetContext &context);
/// The node's operation on the AI CPU. The choice is reported.
Operation movedToAiCpu(const Node &node, const TargetContext &context);
/// Moves each node to the AI CPU that `applies` and has no row for its types as they are.
void moveToAiCpuWithoutRow(Graph &graph, const TargetContext &context,
                           llvm::function_ref<bool(const Node &)> applies);

/// What AKG takes for `aicore`, and the part of it that Fusion may use.
FusionRules akgRules();
FusionRules fusionRules();

} // namespace gradfuse::target::ascend
