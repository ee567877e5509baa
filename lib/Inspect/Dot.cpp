// Draws a compiled folder or a graph in Graphviz's language. A fused kernel, and each block of an
// If or While, is a cluster. Nodes have numbers for ids, so names from the model are only labels.
#include "Compilation.h"
#include "Table.h"
#include "gradfuse/Inspect/Inspect.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::inspect {
namespace {

/// A value, as the node that it comes from and the label of its edges.
struct EdgeStart {
  std::size_t node = 0;
  std::string label;
};
using Sources = std::vector<EdgeStart>;

constexpr std::string_view tensorLook = "shape=ellipse, fillcolor=\"#e8f0fe\"";
constexpr std::string_view storedLook = "shape=ellipse, fillcolor=\"#f1f3f4\"";
constexpr std::string_view constantLook = "shape=plaintext, style=\"\"";

std::string_view lookOf(Op op) {
  if (op == Op::TransData)
    return "fillcolor=\"#fad2cf\"";
  return opInfo(op).kind == OpKind::Contraction ? "fillcolor=\"#ceead6\"" : "fillcolor=white";
}

class Drawing {
public:
  std::string finish() const {
    return fmt::format("digraph gradfuse {{\ngraph [fontname=Helvetica, fontsize=11];\n"
                       "node [fontname=Helvetica, fontsize=11, shape=box, style=filled];\n"
                       "edge [fontname=Helvetica, fontsize=9];\n{}{}}}\n",
                       nodes_, edges_);
  }

  std::size_t addNode(std::string_view title, std::string_view detail, std::string_view look,
                      const Sources &operands = {}) {
    const std::size_t node = nextId_++;
    nodes_ += fmt::format("n{} [label=\"{}{}{}\", {}];\n", node, escape(title),
                          detail.empty() ? "" : "\\n", escape(detail), look);
    for (const EdgeStart &operand : operands)
      edges_ +=
          fmt::format("n{} -> n{} [label=\"{}\"];\n", operand.node, node, escape(operand.label));
    return node;
  }

  template <class Fill> Sources addCluster(std::string_view title, Fill fill) {
    nodes_ +=
        fmt::format("subgraph cluster_{} {{\nlabel=\"{}\"; style=rounded; bgcolor=\"#fef7e0\";\n",
                    nextId_++, escape(title));
    Sources results = fill();
    nodes_ += "}\n";
    return results;
  }

  /// The blocks of an If or While lead into a node for the op itself. `drawBlock` gives the results
  /// of a block from its index and its arguments.
  template <class DrawBlock>
  std::size_t addOp(Op op, std::string_view detail, Sources operands, std::size_t blocks,
                    DrawBlock drawBlock) {
    if (blocks > 0) {
      const auto firstArgument = operands.begin() + (op == Op::If && !operands.empty() ? 1 : 0);
      const Sources arguments(firstArgument, operands.end());
      operands.erase(firstArgument, operands.end());
      for (std::size_t block = 0; block < blocks; ++block) {
        const char *title =
            op == Op::If ? (block == 0 ? "then" : "else") : (block == 0 ? "condition" : "body");
        llvm::append_range(operands,
                           addCluster(title, [&] { return drawBlock(block, arguments); }));
      }
    }
    return addNode(opName(op), detail, lookOf(op), operands);
  }

  /// Returns the graph's outputs.
  Sources addGraph(const Graph &graph, const Sources &arguments) {
    requireCount(arguments, graph.parameters().size());
    ValueTable<EdgeStart> sources(graph);
    for (const auto [parameter, argument] : llvm::zip(graph.parameterValues(), arguments))
      sources[parameter] = argument;
    const auto sourcesOf = [&](ValuesRef values) {
      Sources found;
      for (const ValueId value : values)
        found.push_back(sources[value]);
      return found;
    };
    for (const Node &node : graph.nodes()) {
      const Sources results = addIrNode(graph, node, sourcesOf(node.operands));
      for (const auto [value, source] : llvm::zip(node.results(), results))
        sources[value] = source;
    }
    return sourcesOf(graph.outputValues());
  }

  static void requireCount(const Sources &sources, std::size_t count) {
    if (sources.size() != count)
      fail("a kernel or block has {} where {} are needed; compile the model again",
           plural(std::ssize(sources), "tensor"), count);
  }

private:
  Sources addIrNode(const Graph &graph, const Node &node, const Sources &operands) {
    if (node.op == Op::Fused)
      return addCluster("Fused", [&] { return addGraph(*node.regions.front(), operands); });
    if (const Literal *value = graph.constantOf(node.result()); value && value->isSplat())
      return {{addNode(fmt::format("{:g}", value->doubleAt(0)), "", constantLook), ""}};
    // A gradient rule is no part of the forward graph.
    const std::size_t blocks = node.op == Op::CustomGradient ? 0 : node.regions.size();
    const std::size_t id = addOp(node.op, node.location.node.str(), operands, blocks,
                                 [&](std::size_t block, const Sources &arguments) {
                                   return addGraph(*node.regions[block], arguments);
                                 });
    Sources results;
    for (const ValueId result : node.results())
      results.push_back({id, toString(graph.type(result))});
    return results;
  }

  /// Graphviz reads entities in labels, and refuses very long strings.
  static std::string escape(std::string_view text) {
    constexpr std::size_t longest = 200;
    std::size_t end = std::min(text.size(), longest);
    while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80)
      --end;
    std::string escaped;
    for (const char letter : printable(text.substr(0, end))) {
      if (letter == '"' || letter == '\\')
        escaped += '\\';
      escaped += letter == '&' ? "&amp;" : std::string(1, letter);
    }
    return end < text.size() ? escaped + "..." : escaped;
  }

  std::string nodes_, edges_;
  std::size_t nextId_ = 0;
};

class FolderDrawing {
public:
  explicit FolderDrawing(const Compilation &compiled) : compiled_(compiled) {}

  std::string draw() {
    for (const TensorEntry &tensor : compiled_.graph.tensors) {
      if (tensor.role == TensorRole::Temp || tensor.role == TensorRole::Output)
        continue;
      const std::string_view look = tensor.role == TensorRole::Input ? tensorLook : storedLook;
      nodeOf_[tensor.name] = drawing_.addNode(tensor.name, roleName(tensor.role), look);
    }
    addKernels(compiled_.graph.kernels);
    for (const OutputEntry &output : compiled_.graph.outputs)
      drawing_.addNode(output.name, "output", tensorLook, sourcesOf(output.tensor));
    return drawing_.finish();
  }

private:
  /// A view is drawn as the tensor that it shows.
  Sources sourcesOf(llvm::ArrayRef<std::string> names) {
    Sources sources;
    for (const std::string &name : names) {
      const TensorEntry *stored = &compiled_.tensor(name);
      while (stored->viewOf && nodeOf_.count(stored->name) == 0)
        stored = &compiled_.tensor(*stored->viewOf);
      const auto found = nodeOf_.find(stored->name);
      if (found == nodeOf_.end())
        fail("{}: {} is read before any kernel writes it", compiled_.reader.folder(), quote(name));
      sources.push_back({found->second, toString(compiled_.tensor(name).type)});
      nodeOf_[name] = sources.back().node;
    }
    return sources;
  }

  void define(llvm::ArrayRef<std::string> names, const Sources &sources) {
    Drawing::requireCount(sources, names.size());
    for (const auto [name, source] : llvm::zip(names, sources))
      nodeOf_[name] = source.node;
  }

  void addKernels(const std::vector<KernelEntry> &kernels) {
    for (const KernelEntry &kernel : kernels) {
      const Sources operands = sourcesOf(kernel.inputs);
      if (kernel.op == Op::Fused) {
        Sources results = drawing_.addCluster(
            kernel.name, [&] { return drawing_.addGraph(compiled_.body(kernel), operands); });
        // A write to an input that the kernel's file does not list comes last.
        results.resize(std::min(results.size(), kernel.outputs.size()));
        define(kernel.outputs, results);
        continue;
      }
      const std::size_t node = drawing_.addOp(
          kernel.op, kernel.sources.empty() ? kernel.name : kernel.sources.front(), operands,
          kernel.blocks.size(), [&](std::size_t index, const Sources &arguments) {
            const BlockEntry &block = kernel.blocks[index];
            define(block.parameters, arguments);
            addKernels(block.kernels);
            return sourcesOf(block.results);
          });
      define(kernel.outputs, Sources(kernel.outputs.size(), {node, ""}));
    }
  }

  const Compilation &compiled_;
  Drawing drawing_;
  llvm::StringMap<std::size_t> nodeOf_;
};

void drawTopLevel(const Graph &graph, Drawing &drawing) {
  Sources arguments;
  for (const Parameter &parameter : graph.parameters()) {
    const std::string_view look = parameter.role == Role::Input ? tensorLook : storedLook;
    arguments.push_back({drawing.addNode(graph.name(parameter.value).str(), "", look),
                         toString(graph.type(parameter.value))});
  }
  const Sources results = drawing.addGraph(graph, arguments);
  for (const auto [output, source] : llvm::zip(graph.outputs, results))
    drawing.addNode(output.name.str(), "output", tensorLook, {source});
}

} // namespace
} // namespace gradfuse::inspect

namespace gradfuse {

std::string drawPath(const std::string &path, const ImportOptions &options,
                     const Diagnostics &diagnostics, const std::string &entry) {
  using namespace inspect;
  if (isFolder(path))
    return FolderDrawing(Compilation(path, entry)).draw();
  Drawing drawing;
  for (const Graph &graph : loadModel(mapFile(path), path, options, diagnostics).graphs)
    drawTopLevel(graph, drawing);
  return drawing.finish();
}

} // namespace gradfuse
