#include "gradfuse/IR/Graph.h"

#include "Spellings.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {

static constexpr std::array<std::string_view, 7> stageNames{"import", "bprop", "simplify", "select",
                                                            "ref",    "fuse",  "plan"};

std::string_view stageName(Stage stage) { return stageNames[static_cast<std::size_t>(stage)]; }
std::optional<Stage> parseStage(std::string_view name) {
  return findSpelling<Stage>(stageNames, name);
}

Name::Name(std::string text) {
  if (!text.empty())
    text_ = std::make_shared<const std::string>(std::move(text));
}

const std::string &Name::str() const {
  static const std::string none;
  return text_ ? *text_ : none;
}

Values Node::results() const {
  Values values;
  for (std::size_t index = 0; index < resultCount; ++index)
    values.push_back(result(index));
  return values;
}

Graph::Graph() = default;
Graph::Graph(const Graph &other) = default;
Graph::Graph(Graph &&other) noexcept = default;
Graph &Graph::operator=(const Graph &other) = default;
Graph &Graph::operator=(Graph &&other) noexcept = default;
Graph::~Graph() = default;

ValueId Graph::addParameter(Name name, Type type, Parameter parameter) {
  parameter.value = {static_cast<std::uint32_t>(values_.size())};
  values_.push_back(
      {std::move(type), std::move(name), {}, static_cast<std::uint32_t>(parameters_.size()), true});
  return parameters_.emplace_back(std::move(parameter)).value;
}

const Node &Graph::addNode(Operation operation, ValuesRef operands, Location location) {
  for (const ValueId operand : operands)
    ensure(operand.index < values_.size(), "an operand is defined before its user");
  const std::size_t results = resultCount(operation, operands.size());
  Node &node = nodes_.emplace_back();
  static_cast<Operation &>(node) = std::move(operation);
  node.operands.assign(operands.begin(), operands.end());
  node.location = std::move(location);
  node.id = {static_cast<std::uint32_t>(nodes_.size() - 1)};
  node.firstResult = {static_cast<std::uint32_t>(values_.size())};
  node.resultCount = static_cast<std::uint32_t>(results);
  for (std::uint32_t position = 0; position < results; ++position)
    values_.push_back({{}, {}, node.id, position, false});
  return node;
}

const Node *Graph::producer(ValueId value) const {
  const NodeId id = values_[value.index].producer;
  return id ? &node(id) : nullptr;
}

const Node *Graph::producer(ValueId value, Op op) const {
  const Node *found = producer(value);
  return found && found->op == op ? found : nullptr;
}

const Parameter *Graph::parameterOf(ValueId value) const {
  const Value &entry = values_[value.index];
  return entry.producer ? nullptr : &parameters_[entry.position];
}

const Literal *Graph::constantOf(ValueId value) const {
  const Node *constant = producer(value, Op::Constant);
  return constant ? &constant->attrs.get(attr::value) : nullptr;
}

const Type &Graph::type(ValueId value) const {
  ensure(value && isTyped(value), "a value has a type before it is asked for");
  return values_[value.index].type;
}

Types Graph::types(ValuesRef values) const {
  Types found;
  found.reserve(values.size());
  for (const ValueId value : values)
    found.push_back(type(value));
  return found;
}

void Graph::setType(ValueId value, Type type) {
  Value &entry = values_[value.index];
  entry.type = std::move(type);
  entry.typed = true;
}

Values Graph::parameterValues() const {
  Values values;
  for (const Parameter &parameter : parameters_)
    values.push_back(parameter.value);
  return values;
}

Values Graph::outputValues() const {
  Values values;
  for (const Output &output : outputs)
    values.push_back(output.value);
  return values;
}

std::string describe(const Node &node) {
  if (node.location.node.empty())
    return std::string(opName(node.op));
  return fmt::format("{} {} node {}", opName(node.op),
                     node.location.backward ? "in the gradient of" : "at",
                     quote(node.location.node.str()));
}

} // namespace gradfuse
