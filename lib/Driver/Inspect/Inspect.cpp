#include "gradfuse/Driver/Inspect.h"

#include "gradfuse/Driver/Load.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Plan/KernelGraph.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {

namespace {

/// The interface of a graph, and how often each op occurs in it.
class Overview {
public:
  void addTensor(std::string_view role, const std::string &name, const Type &type) {
    tensors_ += fmt::format("  {:9}{}  {}\n", role, quote(name), toString(type));
  }
  void addOp(Op op) { ++ops_[opName(op)]; }

  std::string text(std::string_view opsTitle) const {
    std::string text = fmt::format("tensors\n{}{}\n", tensors_, opsTitle);
    for (const auto &[name, count] : ops_)
      text += fmt::format("  {:7}  {}\n", count, name);
    return text;
  }

private:
  std::string tensors_;
  std::map<std::string_view, std::int64_t> ops_;
};

void addOpsOf(const Graph &graph, Overview &overview) {
  for (const Node &node : graph.nodes()) {
    if (node.op != Op::Constant && node.op != Op::Fused)
      overview.addOp(node.op);
    for (const Region &region : node.regions)
      addOpsOf(*region, overview);
  }
}

std::string describeGraph(const Graph &graph) {
  Overview overview;
  for (const Parameter &parameter : graph.parameters()) {
    const char *role = parameter.role == Role::Input   ? "input"
                       : parameter.role == Role::State ? "state"
                       : parameter.trainable           ? "weight"
                                                       : "buffer";
    overview.addTensor(role, graph.name(parameter.value).str(), graph.type(parameter.value));
  }
  for (const Output &output : graph.outputs)
    overview.addTensor("output", output.name.str(), graph.type(output.value));
  addOpsOf(graph, overview);
  std::string title = "graph " + quote(graph.header.name);
  if (graph.header.target)
    title += fmt::format(" for {} ({})", targetInfo(*graph.header.target).name,
                         targetInfo(*graph.header.target).process);
  return title + '\n' + overview.text("ops");
}

std::string describeFolder(const std::string &folder) {
  const std::string path = plainOrCompressed(joinPath(folder, folder::kernelGraph));
  const Bytes json = mapFile(path);
  const KernelGraph graph =
      withContext([&] { return path; }, [&] { return readKernelGraph(json.view()); });
  Overview overview;
  for (const TensorEntry &tensor : graph.tensors)
    if (tensor.role != TensorRole::Temp && tensor.role != TensorRole::Constant)
      overview.addTensor(roleName(tensor.role), tensor.name, tensor.type);
  for (const KernelEntry &kernel : graph.kernels)
    overview.addOp(kernel.op);
  return fmt::format("kernel graph for {}: {}, {} arena\n{}", targetInfo(graph.target).name,
                     plural(static_cast<std::int64_t>(graph.kernels.size()), "kernel"),
                     formatBytes(graph.arenaBytes), overview.text("kernels"));
}

} // namespace

std::string describePath(const std::string &path, const ImportOptions &options,
                         const Diagnostics &diagnostics) {
  if (isFolder(path))
    return describeFolder(path);
  std::string text;
  for (const Graph &graph : loadFile(path, options, diagnostics).graphs)
    text += (text.empty() ? "" : "\n") + describeGraph(graph);
  return text;
}

} // namespace gradfuse
