#include "gradfuse/Driver/Source.h"

#include "OptionTable.h"
#include "Report.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace gradfuse {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rename, from, to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NewHead, tensor, classes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Derivative, name, y, x)

// nlohmann/json finds these by their names.
// NOLINTBEGIN(readability-identifier-naming)

/// A file's content is recorded in place of its path, so that the folder stands alone.
static void to_json(Json &json, const BoundValue &bound) {
  const Type &type = bound.value.type();
  if (bound.isFromFile())
    json = {{"dtype", dtypeName(type.dtype)},
            {"shape", std::vector(type.shape.begin(), type.shape.end())},
            {"hex", llvm::toHex(bound.value.bytes().view())}};
  else
    json = bound.text;
}

static void from_json(const Json &json, BoundValue &bound) {
  if (json.is_string() && !json.get<std::string>().ends_with(".npy")) {
    bound = readBoundValue(json.get<std::string>());
    return;
  }
  const std::optional<DType> dtype = parseDType(json.at("dtype").get<std::string>());
  const auto dims = json.at("shape").get<std::vector<std::int64_t>>();
  std::string bytes;
  if (!dtype || !llvm::tryGetFromHex(json.at("hex").get<std::string>(), bytes) ||
      bytes.size() != elementCount(dims) * byteWidth(*dtype))
    fail("the value of a bound input is damaged; compile the model again");
  bound.value = {*dtype, Shape(dims.begin(), dims.end()), Bytes(std::move(bytes))};
}

/// The folder holds the graph itself, so no path is recorded here either.
static void to_json(Json &json, const LossGraph &loss) {
  json = {{"inputs", loss.inputs}, {"own_inputs", loss.ownInputs}, {"own_dims", loss.ownDims}};
}

static void from_json(const Json &json, LossGraph &loss) {
  json.at("inputs").get_to(loss.inputs);
  json.at("own_inputs").get_to(loss.ownInputs);
  json.at("own_dims").get_to(loss.ownDims);
}

static void to_json(Json &json, const GradientRuleFile &file) {
  json = {{"hex", llvm::toHex(file.functions.view())}};
}

static void from_json(const Json &json, GradientRuleFile &file) {
  std::string bytes;
  if (!llvm::tryGetFromHex(json.at("hex").get<std::string>(), bytes))
    fail("the gradient rules are damaged; compile the model again");
  file.functions = Bytes(std::move(bytes));
}

// NOLINTEND(readability-identifier-naming)

namespace {

/// Recorded for a field that holds none of its flag's choices, such as the loss without --loss.
constexpr std::string_view noChoice = "none";

/// A flag's name with underscores. Three keys were released in the plural.
std::string sourceKey(std::string_view form) {
  std::string key(flagName(form));
  std::replace(key.begin(), key.end(), '-', '_');
  return key == "input_shape" || key == "dim" || key == "rename" ? key + 's' : key;
}

template <class T> Json optionToJson(const T &value) { return value; }
template <class T> Json optionToJson(const std::optional<T> &value) {
  return value ? Json(*value) : Json();
}

template <class Field> Json choiceToJson(const Field &field, const FlagChoices<Field> &choices) {
  for (const auto &choice : choices)
    if (choice.value == field)
      return choice.name;
  constexpr bool isOptional = !std::is_same_v<Field, typename WithoutOptional<Field>::Type>;
  return isOptional ? Json() : Json(noChoice);
}

template <class Field>
void choiceFromJson(const Json &json, Field &field, const FlagChoices<Field> &choices) {
  const auto name = json.get<std::string>();
  for (const auto &choice : choices) {
    if (choice.name == name) {
      field = choice.value;
      return;
    }
  }
  if (name != noChoice)
    fail("this version of gradfuse does not know the option value {}", quote(name));
}

/// Sees the rows of the option table, and records each option that is neither unset nor empty.
struct OptionRecorder {
  void heading(std::string_view /*text*/) {}
  template <class Field>
  void add(std::string_view form, const Field &field, std::string_view /*help*/) {
    if (Json value = optionToJson(field); !value.empty())
      source[sourceKey(form)] = std::move(value);
  }
  template <class Field, class Parse>
  void addParsed(std::string_view form, const Field &field, std::string_view help,
                 Parse /*parse*/) {
    add(form, field, help);
  }
  template <class Field>
  void addChoice(std::string_view form, const Field &field, std::string_view help,
                 const FlagChoices<Field> &choices) {
    add(form, choiceToJson(field, choices), help);
  }

  Json source = Json::object();
};

/// Sees the same rows, and sets each option that was recorded.
struct OptionRestorer {
  void heading(std::string_view /*text*/) {}
  template <class Field> void add(std::string_view form, Field &field, std::string_view /*help*/) {
    if (const auto found = source.find(sourceKey(form)); found != source.end())
      field = found->get<typename WithoutOptional<Field>::Type>();
  }
  template <class Field, class Parse>
  void addParsed(std::string_view form, Field &field, std::string_view help, Parse /*parse*/) {
    add(form, field, help);
  }
  template <class Field>
  void addChoice(std::string_view form, Field &field, std::string_view /*help*/,
                 const FlagChoices<Field> &choices) {
    if (const auto found = source.find(sourceKey(form)); found != source.end())
      choiceFromJson(*found, field, choices);
  }

  const Json &source;
};

} // namespace

Json sourceToJson(CompileOptions options) {
  OptionRecorder recorder;
  addSourceRows(recorder, options);
  return std::move(recorder.source);
}

CompileOptions readSourceOptions(const std::string &folder) {
  CompileOptions options;
  const auto read = [&](const Json &report) {
    OptionRestorer restorer{report.at("source")};
    addSourceRows(restorer, options);
    options.precision = Precision::Fp32;
    choiceFromJson(report.at("precision"), options.precision, precisionChoices());
  };
  readReport(folder, read);
  return options;
}

} // namespace gradfuse
