#include "gradfuse/IR/Graph.h"

#include "Spellings.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {

static constexpr std::array<std::string_view, 7> stageNames{"import", "bprop", "simplify", "select",
                                                            "ref",    "fuse",  "plan"};

static constexpr std::array<std::string_view, 4> otherNameKinds{"tied", "source", "transposed",
                                                                "merged"};

std::string_view kindName(OtherName::Kind kind) {
  return otherNameKinds[static_cast<std::size_t>(kind)];
}

std::optional<OtherName::Kind> parseOtherNameKind(std::string_view name) {
  return findSpelling<OtherName::Kind>(otherNameKinds, name);
}

std::string_view stageName(Stage stage) { return stageNames[static_cast<std::size_t>(stage)]; }
std::optional<Stage> parseStage(std::string_view name) {
  return findSpelling<Stage>(stageNames, name);
}

Graph::Graph() = default;
Graph::Graph(const Graph &other) = default;
Graph::Graph(Graph &&other) noexcept = default;
Graph &Graph::operator=(const Graph &other) = default;
Graph &Graph::operator=(Graph &&other) noexcept = default;
Graph::~Graph() = default;

Graph Graph::interface() const {
  Graph empty;
  empty.header = header;
  empty.types_ = types_;
  empty.typeIndex_ = typeIndex_;
  for (const Parameter &parameter : parameters_)
    empty.addParameter(name(parameter.value), type(parameter.value), parameter);
  return empty;
}

ValueId Graph::addParameter(Name name, const Type &type, Parameter parameter) {
  parameter.value = {static_cast<std::uint32_t>(values_.size())};
  values_.append(std::move(name), intern(type), NodeId(),
                 static_cast<std::uint32_t>(parameters_.size()));
  changed_ = true;
  return parameters_.emplace_back(std::move(parameter)).value;
}

const Node &Graph::addNode(Operation operation, ValuesRef operands, Location location) {
  for (const ValueId operand : operands)
    ensure(operand.index < values_.size(), "an operand is defined before its user");
  const auto results = static_cast<std::uint32_t>(resultCount(operation, operands.size()));
  const NodeId id{static_cast<std::uint32_t>(nodes_.size())};
  const Node &node = nodes_.append(std::move(operation), Values(operands.begin(), operands.end()),
                                   std::move(location), id,
                                   ValueId{static_cast<std::uint32_t>(values_.size())}, results);
  for (std::uint32_t position = 0; position < results; ++position)
    values_.append(Name(), TypeId(), id, position);
  changed_ = true;
  return node;
}

const Parameter *Graph::parameterOf(ValueId value) const {
  const Value &entry = values_[value.index];
  return entry.producer ? nullptr : &parameters_[entry.position];
}

const Literal *Graph::constantOf(ValueId value) const {
  const Node *constant = producer(value, Op::Constant);
  return constant ? &constant->attrs.get(attr::value) : nullptr;
}

void Graph::failUntyped() { failInternal("a value has no type when it is asked for"); }

Types Graph::types(ValuesRef values) const {
  Types found;
  found.reserve(values.size());
  for (const ValueId value : values)
    found.push_back(type(value));
  return found;
}

bool Graph::haveSameResultTypes(const Node &a, const Node &b) const {
  for (std::size_t index = 0; index < a.resultCount; ++index)
    if (index >= b.resultCount || typeId(a.result(index)) != typeId(b.result(index)))
      return false;
  return a.resultCount == b.resultCount;
}

TypeId Graph::intern(const Type &type) {
  std::uint64_t hash = mixHash(static_cast<std::uint64_t>(type.dtype) << 8U,
                               static_cast<std::uint64_t>(type.layout.format));
  for (const std::int64_t dim : type.shape)
    hash = mixHash(hash, dim);
  const std::uint32_t index = typeIndex_.findOrAdd(
      hash, types_.size(), [&](std::uint32_t known) { return types_[known] == type; });
  if (index == types_.size())
    types_.append(type);
  return {index};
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
