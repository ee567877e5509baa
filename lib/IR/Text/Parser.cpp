#include "gradfuse/IR/TextForm.h"

#include "Ops/Families.h"
#include "Text/Lexer.h"
#include "Text/Syntax.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <unordered_map>

namespace gradfuse {

namespace {

template <class Parse> void parseList(Lexer &lexer, char open, char close, Parse parseItem) {
  lexer.expect(open);
  while (!lexer.accept(close)) {
    parseItem();
    if (!lexer.accept(',')) {
      lexer.expect(close);
      return;
    }
  }
}

template <class T>
T parseKeyword(Lexer &lexer, std::optional<T> (*lookUp)(std::string_view), std::string_view what) {
  const std::string_view word = lexer.word(what);
  if (const std::optional<T> found = lookUp(word))
    return *found;
  fail("expected {}, found {}", what, quote(word));
}

Ints parseInts(Lexer &lexer) {
  Ints values;
  parseList(lexer, '[', ']', [&] { values.push_back(lexer.integer()); });
  return values;
}

Layout parseLayout(Lexer &lexer) {
  Layout layout;
  parseList(lexer, '{', '}', [&] {
    if (lexer.accept("lowered")) {
      layout.lowered = true;
    } else if (lexer.accept("groups")) {
      lexer.expect('=');
      layout.groups =
          static_cast<std::int32_t>(std::clamp<std::int64_t>(lexer.integer(), 0, INT32_MAX));
    } else if (lexer.accept("reshape")) {
      lexer.expect('=');
      layout.reshapeType = ReshapeType(lexer.word("a reshape type"));
    } else {
      layout.format = parseKeyword(lexer, parseFormat, "a format");
    }
  });
  return layout;
}

Type parseType(Lexer &lexer) {
  Type type{parseKeyword(lexer, parseDType, "an element type"), parseInts(lexer)};
  requireWithinLimits(type);
  if (lexer.peek() == '{')
    type.layout = parseLayout(lexer);
  return type;
}

bool parseBool(std::string_view word) {
  if (word != "true" && word != "false" && word != "1" && word != "0")
    fail("expected true or false, found {}", quote(word));
  return word == "true" || word == "1";
}

/// A literal as it was written, which for a Constant is before its type.
class LiteralText {
public:
  explicit LiteralText(Lexer &lexer) {
    if (lexer.accept("bytes")) {
      if (!llvm::tryGetFromHex(lexer.quoted(), bytes_))
        fail("the bytes must be hexadecimal digits");
    } else if (lexer.peek() == '[') {
      parseList(lexer, '[', ']', [&] { words_.push_back(lexer.word("a number")); });
    } else {
      words_.push_back(lexer.word("a number"));
    }
  }

  Literal build(const Type &type) && {
    for (const std::string_view word : words_) {
      bytes_.append(byteWidth(type.dtype), '\0');
      store(type.dtype, &bytes_[bytes_.size() - byteWidth(type.dtype)], word);
    }
    return {type.dtype, type.shape, Bytes(std::move(bytes_))};
  }

private:
  static void store(DType dtype, void *element, std::string_view word) {
    if (dtype == DType::Float32)
      return storeDouble(dtype, element, parseNumber<float>(word));
    if (isFloat(dtype))
      return storeDouble(dtype, element, parseNumber<double>(word));
    if (dtype == DType::Bool)
      return storeInteger(dtype, element, parseBool(word) ? 1 : 0);
    const std::int64_t value = dtype == DType::UInt64
                                   ? static_cast<std::int64_t>(parseNumber<std::uint64_t>(word))
                                   : parseNumber<std::int64_t>(word);
    storeInteger(dtype, element, value);
    if (loadInteger(dtype, element) != value)
      fail("{} does not fit into {}", value, dtypeName(dtype));
  }

  std::vector<std::string_view> words_;
  std::string bytes_;
};

AttrValue parseAttrValue(Lexer &lexer, AttrKind kind) {
  switch (kind) {
  case AttrKind::Bool:
    return parseBool(lexer.word("true or false"));
  case AttrKind::Int:
    return lexer.integer();
  case AttrKind::Float:
    return parseNumber<double>(lexer.word("a number"));
  case AttrKind::IntList:
    return parseInts(lexer);
  case AttrKind::DType:
    return parseKeyword(lexer, parseDType, "an element type");
  case AttrKind::ScatterMode:
    return parseKeyword(lexer, parseScatterMode, "none, add, mul, max or min");
  case AttrKind::String:
    return lexer.quoted();
  case AttrKind::Tensor:
    break;
  }
  fail("a constant's value goes between its parentheses");
}

void parseAttrs(Lexer &lexer, Operation &operation) {
  parseList(lexer, '{', '}', [&] {
    const std::string_view name = lexer.word("an attribute");
    const AttrSpec *key = findAttr(operation.op, name);
    if (!key)
      fail("{} takes no attribute {}", opName(operation.op), quote(name));
    lexer.expect('=');
    operation.attrs.set(Attr::dynamic(*key, parseAttrValue(lexer, key->kind)));
  });
}

Op parseOpName(Lexer &lexer) {
  const std::string_view word = lexer.word("an op");
  if (const std::optional<Op> op = parseOp(word))
    return *op;
  std::vector<std::string> names;
  for (const Op op : allOps())
    names.emplace_back(opName(op));
  fail("unknown op {}{}", quote(word), suggest(word, names));
}

class GraphParser {
public:
  GraphParser(Lexer &lexer, int depth) : lexer_(lexer), depth_(depth) {
    if (depth > limits::nesting)
      fail("regions nest more than {} deep", limits::nesting);
  }

  Graph parse() && {
    parseList(lexer_, '(', ')', [&] { parseParameter(); });
    if (depth_ == 0)
      parseHeader();
    lexer_.expect('{');
    while (lexer_.peek() == '%')
      parseNode();
    while (lexer_.accept("alias")) {
      const ValueId value = parseUse();
      lexer_.expect("to");
      graph_.aliases.push_back({value, parseUse()});
    }
    lexer_.expect("return");
    if (lexer_.peek() == '%') {
      do
        parseOutput();
      while (lexer_.accept(','));
    }
    lexer_.expect('}');
    return std::move(graph_);
  }

private:
  struct Label {
    std::string text;
    bool isNumber = false;
    std::string key() const { return (isNumber ? '#' : '%') + text; }
    Name name() const { return isNumber ? Name() : Name(text); }
  };

  Label parseLabel() {
    lexer_.expect('%');
    if (lexer_.peek() == '"')
      return {lexer_.quoted()};
    const std::string_view word = lexer_.word("a value's name");
    return {std::string(word), isValueNumber(word)};
  }

  void define(const Label &label, ValueId value) {
    if (!values_.emplace(label.key(), value).second)
      fail("the value {} is defined twice", quote(label.text));
    graph_.setName(value, label.name());
  }

  ValueId parseUse() {
    const Label label = parseLabel();
    const auto found = values_.find(label.key());
    if (found == values_.end())
      fail("the value {} is not defined before this use", quote(label.text));
    return found->second;
  }

  void parseHeader() {
    if (lexer_.accept("target"))
      parseList(lexer_, '(', ')',
                [&] { graph_.header.target = parseKeyword(lexer_, parseTarget, "a target"); });
    if (lexer_.accept("codegen"))
      parseList(lexer_, '(', ')', [&] {
        graph_.header.codegen = parseKeyword(lexer_, parseCodegen, "a code generator");
      });
    if (lexer_.accept("stage"))
      parseList(lexer_, '(', ')',
                [&] { graph_.header.stage = parseKeyword(lexer_, parseStage, "a stage"); });
    if (lexer_.accept("precision"))
      parseList(lexer_, '(', ')', [&] {
        graph_.header.precision = parseKeyword(lexer_, parsePrecision, "a precision");
      });
    graph_.header.usesBatchStatistics = lexer_.accept("batch_statistics");
  }

  void parseParameter() {
    const Label label = parseLabel();
    lexer_.expect(':');
    Parameter parameter;
    parameter.trainable = lexer_.accept("weight");
    if (parameter.trainable || lexer_.accept("buffer"))
      parameter.role = Role::Weight;
    else if (lexer_.accept("state"))
      parameter.role = Role::State;
    const Type type = parseType(lexer_);
    if (lexer_.accept('='))
      parameter.initial = LiteralText(lexer_).build(type);
    if (lexer_.accept("classes"))
      parseList(lexer_, '(', ')', [&] {
        parameter.classes = lexer_.integer();
        if (*parameter.classes < 1 || !isInteger(type.dtype))
          fail("classes(N) needs a tensor of integers, and at least one class");
      });
    parameter.isShifted = parameter.classes && type.rank() > 0 && lexer_.accept("shifted");
    while (lexer_.accept("aka"))
      parseList(lexer_, '(', ')', [&] {
        const OtherName::Kind kind = parseKeyword(lexer_, parseOtherNameKind, "a kind of name");
        parameter.otherNames.push_back({kind, lexer_.quoted()});
      });
    define(label, graph_.addParameter({}, type, parameter));
  }

  Location parseLocation() {
    Location location;
    if (lexer_.accept("loc"))
      parseList(lexer_, '(', ')', [&] {
        if (lexer_.accept("ops")) {
          location.ops = lexer_.quoted();
          return;
        }
        location.backward = lexer_.accept("grad");
        location.node = lexer_.quoted();
      });
    return location;
  }

  void parseNode() {
    const std::size_t start = lexer_.mark();
    std::vector<Label> labels;
    do
      labels.push_back(parseLabel());
    while (lexer_.accept(','));
    lexer_.expect('=');

    Operation operation{parseOpName(lexer_)};
    Values operands;
    std::optional<LiteralText> literal;
    parseList(lexer_, '(', ')', [&] {
      if (operation.op == Op::Constant && !literal)
        literal.emplace(lexer_);
      else
        operands.push_back(parseUse());
    });
    if (lexer_.peek() == '{')
      parseAttrs(lexer_, operation);
    Types types;
    for (bool more = lexer_.accept(':'); more; more = lexer_.accept(','))
      types.push_back(parseType(lexer_));
    const Location location = parseLocation();
    while (lexer_.accept("region"))
      operation.regions.emplace_back(
          std::make_shared<const Graph>(GraphParser(lexer_, depth_ + 1).parse()));

    lexer_.blame(start);
    if (literal && types.empty())
      fail("a constant needs its type, as in Constant(1) : f32[]");
    if (literal)
      operation.attrs.set({attr::value, std::move(*literal).build(types[0])});
    const Types inferred = inferTypes(operation, graph_.types(operands));
    if (types.empty())
      types = inferred;
    if (labels.size() != inferred.size() || types.size() != inferred.size())
      fail("{} has {}; give a name and a type for each", opName(operation.op),
           plural(static_cast<std::int64_t>(inferred.size()), "result"));
    const Node &node = graph_.addNode(std::move(operation), operands, location);
    for (std::size_t index = 0; index < labels.size(); ++index) {
      graph_.setType(node.result(index), types[index]);
      define(labels[index], node.result(index));
    }
    verifyResultTypes(graph_, node, inferred);
  }

  void parseOutput() {
    Output output{parseUse()};
    if (lexer_.accept("as"))
      output.name = lexer_.quoted();
    else if (depth_ == 0)
      output.name = graph_.name(output.value);
    graph_.outputs.push_back(std::move(output));
  }

  Lexer &lexer_;
  int depth_;
  Graph graph_;
  std::unordered_map<std::string, ValueId> values_;
};

Graph parseTopLevel(Lexer &lexer) {
  if (lexer.accept("ir_version"))
    if (const std::int64_t version = lexer.integer(); version < 1 || version > textFormVersion)
      fail("this is text IR of version {}, and this gradfuse reads up to version {}; use a newer "
           "one",
           version, textFormVersion);
  const std::size_t start = lexer.mark();
  lexer.expect("graph");
  lexer.expect('@');
  std::string name = lexer.peek() == '"' ? lexer.quoted() : std::string(lexer.word("a name"));
  Graph graph = GraphParser(lexer, 0).parse();
  graph.header.name = std::move(name);
  lexer.blame(start);
  verify(graph);
  return graph;
}

} // namespace

std::vector<Graph> parseGraphs(std::string_view text) {
  if (std::count(text.begin(), text.end(), '\n') > limits::irLines)
    fail("the text has more than the limit of {} lines; split the graph", limits::irLines);
  Lexer lexer(skipByteOrderMark(text));
  return withContext([&] { return lexer.lineAndColumn(); },
                     [&] {
                       std::vector<Graph> graphs;
                       do
                         graphs.push_back(parseTopLevel(lexer));
                       while (!lexer.atEnd());
                       return graphs;
                     });
}

Graph parseGraph(std::string_view text) {
  std::vector<Graph> graphs = parseGraphs(text);
  if (graphs.size() != 1)
    fail("expected one graph, found {}", graphs.size());
  return std::move(graphs.front());
}

} // namespace gradfuse
