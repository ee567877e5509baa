// Runs a model, text IR or a lone kernel, without compiling it.
#include "Reference/Reference.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Writes.h"
#include "gradfuse/Training/Training.h"

namespace gradfuse {

namespace {

class GraphExecutor final : public Executable {
public:
  explicit GraphExecutor(Graph graph)
      : graph_(std::move(graph)), arguments_(graph_.parameters().size()) {
    for (const Parameter &parameter : graph_.parameters())
      ports.push_back({.name = graph_.name(parameter.value).str(),
                       .type = graph_.type(parameter.value).plain(),
                       .role = parameter.role,
                       .initial = parameter.initial,
                       .classes = parameter.classes,
                       .otherNames = parameter.otherNames,
                       .isShifted = parameter.isShifted});
    usesBatchStatistics =
        graph_.header.usesBatchStatistics || gradfuse::usesBatchStatistics(graph_);
    for (const Output &output : graph_.outputs)
      outputs.emplace_back(output.name.str(), graph_.type(output.value).plain());
    for (const auto &[port, value] : finalWrites(graph_)) {
      writtenPorts_.push_back(port);
      graph_.outputs.push_back({value});
      ports[port].isWritten = true;
    }
    addEntry({!trains()}, *this);
  }

  void set(std::size_t port, const Literal &value) override {
    arguments_[port] = toDevice(value, graph_.type(graph_.parameters()[port].value));
  }

  Tensor peek(std::size_t port) const override { return arguments_[port]; }

  void step() override {
    results_ = evaluateGraph(graph_, arguments_);
    for (std::size_t i = 0; i < writtenPorts_.size(); ++i) {
      Tensor &argument = arguments_[writtenPorts_[i]];
      argument = results_[outputs.size() + i].viewAs(argument.type());
    }
  }

  Literal output(std::size_t index) const override { return toHost(results_[index]); }

private:
  /// After its own outputs, this graph yields the new value of each port that a step writes.
  Graph graph_;
  std::vector<std::size_t> writtenPorts_;
  Tensors arguments_, results_;
};

} // namespace

std::unique_ptr<Executable> executableOfGraph(Graph graph) {
  return std::make_unique<GraphExecutor>(std::move(graph));
}

} // namespace gradfuse
