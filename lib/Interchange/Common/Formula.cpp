#include "Common/Formula.h"

#include "gradfuse/Support/Limits.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <array>
#include <cmath>
#include <utility>

namespace gradfuse::importing {
namespace {

/// Ends an evaluation.
class UnknownValue : public std::exception {};

bool isInWord(char letter) { return llvm::isAlnum(letter) || letter == '_' || letter == '.'; }

double floorQuotient(double a, double b) { return std::floor(a / b); }

struct Operator {
  /// In Python. Those that begin like a shorter one come first.
  std::string_view symbol;
  int precedence;
  /// The functions that do the same, between spaces. Each takes any number of arguments.
  std::string_view functions;
  double (*apply)(double, double);
};

constexpr int notPrecedence = 3, signPrecedence = 7;
constexpr auto operators = std::to_array<Operator>({
    {"or", 1, " Or ", [](double a, double b) -> double { return a != 0 || b != 0; }},
    {"and", 2, " And ", [](double a, double b) -> double { return a != 0 && b != 0; }},
    {"==", 4, " Equality Eq ", [](double a, double b) -> double { return a == b; }},
    {"!=", 4, " Unequality Ne ", [](double a, double b) -> double { return a != b; }},
    {"<=", 4, " LessThan ", [](double a, double b) -> double { return a <= b; }},
    {">=", 4, " GreaterThan ", [](double a, double b) -> double { return a >= b; }},
    {"<", 4, " StrictLessThan ", [](double a, double b) -> double { return a < b; }},
    {">", 4, " StrictGreaterThan ", [](double a, double b) -> double { return a > b; }},
    {"+", 5, " Add ", [](double a, double b) { return a + b; }},
    {"-", 5, "", [](double a, double b) { return a - b; }},
    {"**", 8, " Pow PowByNatural FloatPow ", [](double a, double b) { return std::pow(a, b); }},
    {"*", 6, " Mul ", [](double a, double b) { return a * b; }},
    {"//", 6, " FloorDiv CleanDiv ", floorQuotient},
    {"/", 6, " Rational IntTrueDiv FloatTrueDiv ", [](double a, double b) { return a / b; }},
    {"%", 6, " Mod PythonMod ", [](double a, double b) { return a - b * floorQuotient(a, b); }},
    {"", 0, " CeilDiv ", [](double a, double b) { return std::ceil(a / b); }},
    {"", 0, " Max max sym_max ", [](double a, double b) { return std::max(a, b); }},
    {"", 0, " Min min sym_min ", [](double a, double b) { return std::min(a, b); }},
});

constexpr auto unaryFunctions = std::to_array<std::pair<std::string_view, double (*)(double)>>({
    {" Symbol Integer Float ToFloat Identity float sym_float ", [](double x) { return x; }},
    {" floor FloorToInt ", [](double x) { return std::floor(x); }},
    {" ceil ceiling CeilToInt ", [](double x) { return std::ceil(x); }},
    {" int trunc TruncToInt TruncToFloat ", [](double x) { return std::trunc(x); }},
    {" round RoundToInt ", [](double x) { return std::nearbyint(x); }},
    {" abs Abs ", [](double x) { return std::abs(x); }},
    {" sqrt _sym_sqrt OpaqueUnaryFn_sqrt ", [](double x) { return std::sqrt(x); }},
    {" Not ", [](double x) -> double { return x == 0; }},
});

class Evaluator {
public:
  Evaluator(llvm::StringRef text, const llvm::StringMap<double> &values)
      : rest_(text), values_(values) {}

  double whole() {
    const double value = expression(0, 0);
    require(rest_.trim().empty() && !std::isnan(value));
    return value;
  }

private:
  static void require(bool holds) {
    if (!holds)
      throw UnknownValue();
  }

  bool accept(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  /// Reads as far as the operators bind more tightly than `precedence`.
  double expression(int precedence, int depth) {
    require(depth <= limits::nesting);
    double left = accept("-")      ? -expression(signPrecedence, depth + 1)
                  : accept("not ") ? static_cast<double>(expression(notPrecedence, depth + 1) == 0)
                                   : atom(depth);
    for (bool hasCompared = false;;) {
      rest_ = rest_.ltrim();
      const auto *next = llvm::find_if(operators, [&](const Operator &one) {
        return !one.symbol.empty() && std::string_view(rest_).starts_with(one.symbol);
      });
      if (next == operators.end() || next->precedence <= precedence)
        return left;
      // Python would read a chain of comparisons as their conjunction.
      const bool compares = next->precedence == notPrecedence + 1;
      require(!(std::exchange(hasCompared, compares) && compares));
      accept(next->symbol);
      left = next->apply(left, expression(next->precedence, depth + 1));
    }
  }

  double atom(int depth) {
    if (accept("(")) {
      const double value = expression(0, depth + 1);
      require(accept(")"));
      return value;
    }
    if (accept("L["))
      return valueOf(sizeInGuard());
    const bool isQuoted = accept("'");
    const llvm::StringRef word = take(isQuoted ? rest_.find('\'') : rest_.find_if_not(isInWord));
    require(!isQuoted || accept("'"));
    return accept("(") ? call(word.substr(word.rfind('.') + 1), depth) : valueOf(word);
  }

  llvm::StringRef take(std::size_t length) {
    const llvm::StringRef taken = rest_.take_front(length);
    rest_ = rest_.substr(length);
    return taken;
  }

  /// Turns L['a']['b'].size()[0] into a_b.size()[0], as torch.export names a nested input.
  std::string sizeInGuard() {
    llvm::SmallVector<llvm::StringRef> keys;
    do {
      keys.push_back(take(rest_.find(']')).trim('\''));
      require(accept("]"));
    } while (accept("["));
    const std::size_t end = rest_.find(']');
    require(end != llvm::StringRef::npos);
    const std::string property = take(end + 1).str();
    const std::string name = llvm::join(keys, "_") + property;
    // A keyword argument that `forward` takes through ** has only its own name.
    return values_.count(name) != 0 ? name : llvm::join(llvm::drop_begin(keys), "_") + property;
  }

  double valueOf(llvm::StringRef word) const {
    if (word.equals_insensitive("true") || word.equals_insensitive("false"))
      return word.equals_insensitive("true") ? 1 : 0;
    if (const auto found = values_.find(word); found != values_.end())
      return found->second;
    double number = 0;
    require(!word.empty() && !word.getAsDouble(number));
    return number;
  }

  double call(llvm::StringRef name, int depth) {
    llvm::SmallVector<double> arguments;
    do {
      // A keyword argument is an assumption or a precision.
      if (std::string_view(rest_.ltrim().drop_while(llvm::isAlpha)).starts_with("=") &&
          !arguments.empty())
        take(rest_.find_first_of(",)"));
      else
        arguments.push_back(expression(0, depth + 1));
    } while (accept(","));
    require(accept(")"));
    const std::string listed = fmt::format(" {} ", name.str());
    for (const auto &[names, apply] : unaryFunctions)
      if (arguments.size() == 1 && names.find(listed) != std::string_view::npos)
        return apply(arguments[0]);
    const auto *found = llvm::find_if(operators, [&](const Operator &one) {
      return one.functions.find(listed) != std::string_view::npos;
    });
    require(found != operators.end());
    double result = arguments[0];
    for (const double argument : llvm::drop_begin(arguments))
      result = found->apply(result, argument);
    return result;
  }

  llvm::StringRef rest_;
  const llvm::StringMap<double> &values_;
};

} // namespace

std::optional<double> evaluateFormula(std::string_view formula,
                                      const llvm::StringMap<double> &values) {
  try {
    return Evaluator(formula, values).whole();
  } catch (const UnknownValue &) {
    return std::nullopt;
  }
}

std::vector<std::string> variablesOf(std::string_view formula) {
  std::vector<std::string> names;
  for (llvm::StringRef rest = formula; !(rest = rest.drop_until(isInWord)).empty();) {
    const llvm::StringRef word = rest.take_while(isInWord);
    rest = rest.drop_front(word.size()).ltrim();
    if (!llvm::isDigit(word.front()) && !std::string_view(rest).starts_with('(') &&
        !llvm::is_contained(names, word))
      names.push_back(word.str());
  }
  return names;
}

} // namespace gradfuse::importing
