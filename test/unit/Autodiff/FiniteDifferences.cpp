// Checks every gradient rule against central differences in float64.
#include "Catch.h"
#include "Harness.h"
#include "gradfuse/IR/TextForm.h"

#include <llvm/ADT/StringExtras.h>

#include <numeric>
#include <random>
#include <set>

namespace gradfuse::test {
namespace {

/// One use of an op. Its operands are separated by spaces. A shape alone is a variable drawn from
/// (-0.9, 0.9), with `+` after it from (1.1, 2.9), and with `0` after it every third element is
/// zero. `TYPE=VALUE` is a constant.
struct Row {
  std::string op, operands, rest{};
  std::size_t results = 1;
};

std::vector<Row> gradientTable() {
  const std::string plane = "strides = [2,1], dilations = [1,2], pads = [1,0,0,2]";
  const std::string volume = "strides = [1,2,1], dilations = [1,1,1], pads = [1,0,0,0,1,0]";
  const std::string conv = "{group = 2, " + plane, conv3 = "{group = 1, " + volume;
  const std::string pool = "{kernel_size = [3,2], strides = [2,1], dilations = [1,1], pads = "
                           "[1,0,1,1], ceil_mode = true";
  const std::string pool3 = "{kernel_size = [2,2,2], " + volume;
  const std::string eps = "{epsilon = 0.01}", norm = "{axis = 1, epsilon = 0.01}";
  const std::string training = "{epsilon = 0.01, is_training = true}";
  const std::string slice = "begin = [3,0], end = [-1,3], strides = [-2,2]";
  const std::string scattered = "[2,3] i64[2,3]=[0,0,2,1,-1,1]";
  const std::string arms = "region(%p: f64[3], %q: f64[3]) { %r = Mul(%p, %q) return %r, %p } "
                           "region(%p: f64[3], %q: f64[3]) { %r = Sin(%p) return %r, %r }";
  std::vector<Row> rows{
      {"Pow", "[2,3]+ [3]"},
      {"Pow", "[3] f64[]=2"},
      {"Pow", "[3] f64[]=3"},
      {"Pow", "[3] f64[]=0"},
      {"Pow", "f64[]=2 [3]"},
      {"AddN", "[2,3] [3] [2,1]"},
      {"Select", "bool[3]=[true,false,true] [2,1] []"},
      {"ClipByValue", "[8] [8] [8]"},
      {"Cast", "[3]", "{dst_type = f64}"},
      {"GeLU", "[5]", "{approximate = true}"},
      {"Dropout", "[12]", "{keep_prob = 0.6}", 2},
      {"Attention", "[2,3,2] [4,2] [2,4,3] [3,4]", "{scale = 0.7, causal = true}"},
      {"Attention", "[2,2,3,2] [2,1,4,2] [2,1,4,3]", "{scale = 0.7, keep_prob = 0.8}"},
      {"AttentionGrad", "[2,3,3] [2,3,2] [4,2] [2,4,3]", "{scale = 0.7, causal = true}", 3},
      {"TopK", "[4,3]", "{k = 2, axis = 0}", 2},
      {"Reshape", "[2,3]", "{shape = [3,2]}"},
      {"ExpandDims", "[2,3]", "{axis = 1}"},
      {"BroadcastTo", "[2,1]", "{shape = [3,2,2]}"},
      {"Tile", "[2,1,3]", "{multiples = [2,3,2]}"},
      {"Transpose", "[2,3,4]", "{perm = [1,2,0]}"},
      {"Concat", "[2,1] [2,0] [2,3]", "{axis = 1}"},
      {"Split", "[2,4]", "{axis = 1, size_splits = [1,3]}", 2},
      {"StridedSlice", "[4,3]", "{" + slice + "}"},
      {"StridedSliceGrad", "[2,2]", "{shape = [4,3], " + slice + "}"},
      {"Pad", "[2,3]", "{pads = [1,0,2,1], pad_val = 3}"},
      {"Assign", "[3] [3]"},
      {"Gather", "[2,3,2] i64[2,2]=[0,2,-1,0]", "{axis = 1}"},
      {"Gather", "[2,3] i64[]=1", "{axis = 1}"},
      {"UnsortedSegmentSum", "[3,2] i64[3]=[1,3,1]", "{num_segments = 4}"},
      {"GatherD", scattered, "{axis = 1}"},
      {"TensorScatterElements", "[2,3] i64[1,2]=[2,0] [1,2]", "{axis = 1, reduction = none}"},
      {"TensorScatterElements", scattered + " [2,3]0", "{axis = 1, reduction = mul}"},
      {"GatherNd", "[3,2] i64[3,1]=[2,0,2]"},
      {"TensorScatterAdd", "[3,2] i64[3,1]=[2,0,2] [3,2]"},
      {"TensorScatterUpdate", "[3,2] i64[2,2]=[2,0,1,1] [2]"},
      {"OneHot", "i64[3]=[0,5,2] [] []", "{depth = 3, axis = 0}"},
      {"MatMul", "[2,3] [3,4] [4]"},
      {"MatMul", "[3,2] [3,4]", "{transpose_a = true}"},
      {"MatMul", "[2,3] [4,3]", "{transpose_b = true}"},
      {"MatMul", "[3,2] [4,3]", "{transpose_a = true, transpose_b = true}"},
      {"BatchMatMul", "[2,1,2,3] [3,3,2]"},
      {"BatchMatMul", "[2,2,3] [4,3] [4]", "{transpose_b = true}"},
      {"BatchMatMul", "[2,3,2] [3,4]", "{transpose_a = true}"},
      {"BatchMatMul", "[2,3] [2,3,4]"},
      {"Conv2D", "[1,4,4,3] [2,2,2,2]", conv + "}"},
      {"Conv2DBackpropInput", "[1,2,2,3] [2,2,2,2]", conv + ", shape = [1,4,4,3]}"},
      {"Conv2DBackpropFilter", "[1,2,2,3] [1,4,4,3]", conv + ", shape = [2,2,2,2]}"},
      {"Conv3D", "[1,2,2,3,2] [1,2,2,2,2]", conv3 + "}"},
      {"Conv3DBackpropInput", "[1,1,2,2,1] [1,2,2,2,2]", conv3 + ", shape = [1,2,2,3,2]}"},
      {"Conv3DBackpropFilter", "[1,1,2,2,1] [1,2,2,3,2]", conv3 + ", shape = [1,2,2,2,2]}"},
      {"DepthwiseConv2dNative", "[1,2,4,3] [1,2,2,2]", "{" + plane + "}"},
      {"DepthwiseConv2dNativeBackpropInput", "[1,2,2,2] [1,2,2,3]",
       "{shape = [1,2,4,3], " + plane + "}"},
      {"DepthwiseConv2dNativeBackpropFilter", "[1,2,4,3] [1,2,2,3]",
       "{shape = [1,2,2,2], " + plane + "}"},
      {"MaxPool", "[1,2,4,3]", pool + "}"},
      {"MaxPoolWithArgmax", "[1,2,4,3]", pool + "}", 2},
      {"MaxPoolGrad", "[1,2,4,3] [1,2,3,3] [1,2,3,3]", pool + "}"},
      {"AvgPool", "[1,2,4,3]", pool + ", count_include_pad = true}"},
      {"AvgPoolGrad", "[1,2,3,3]", pool + ", shape = [1,2,4,3]}"},
      {"MaxPool3D", "[1,2,2,3,2]", pool3 + "}"},
      {"MaxPool3DGrad", "[1,2,2,3,2] [1,2,2,2,1] [1,2,2,2,1]", pool3 + "}"},
      {"AvgPool3D", "[1,2,2,3,2]", pool3 + "}"},
      {"AvgPool3DGrad", "[1,2,2,2,1]", pool3 + ", shape = [1,2,2,3,2]}"},
      {"BiasAdd", "[2,3,2] [3]"},
      {"BiasAddGrad", "[2,3,2]"},
      {"Softmax", "[2,3,2]", "{axis = 1}"},
      {"LogSoftmax", "[2,3,2]", "{axis = 1}"},
      {"SoftmaxGrad", "[2,3] [2,3]", "{axis = 1}"},
      {"LogSoftmaxGrad", "[2,3] [2,3]", "{axis = 1}"},
      {"LayerNorm", "[2,3,2] [3,2] [3,2]", norm, 3},
      {"LayerNorm", "[4] [4] [4]", "{axis = 0, epsilon = 0.01}", 3},
      {"LayerNormGrad", "[2,3] [2,3] [2,1]+ [2,1] [3]", norm, 3},
      {"BatchNorm", "[3,2,2] [2] [2] [2] [2]+", eps},
      {"BatchNorm", "[3,2,2] [2] [2] [2] [2]+", training, 3},
      {"BatchNormGrad", "[3,2] [3,2] [2] [2] [2]+", training, 3},
      {"SparseSoftmaxCrossEntropyWithLogits", "[2,2,3] i64[2,2]=[0,2,-100,1]"},
      {"SparseSoftmaxCrossEntropyWithLogits", "[2,3] i64[2]=[0,2]", "{is_grad = true}"},
      {"SoftmaxCrossEntropyWithLogits", "[2,3] [2,3]+", "", 2},
      {"SigmoidCrossEntropyWithLogitsGrad", "[3] [3] [3]"},
      {"BNTrainingReduce", "[2,2,1,2]", "", 2},
      {"BNTrainingUpdateV3", "[2,2,1,2] [2] [2]+ [2] [2]", eps, 3},
      {"BNTrainingUpdateGrad", "[2,2,1,2] [2,2,1,2] [2] [2]+", eps, 2},
      {"BNTrainingReduceGrad", "[2,2,1,2] [2,2,1,2] [2] [2] [2] [2] [2]+", eps},
      {"BNInfer", "[2,2,1,2] [2] [2] [2] [2]+", eps},
      {"BNInferGrad", "[2,2,1,2] [2] [2]+", eps},
      {"LayerNormXBackpropV2", "[2,3] [2,3] [2,1]+ [2,1] [3]", norm, 2},
      {"LayerNormBetaGammaBackpropV2", "[2,3] [2,3]", "{axis = 1}", 2},
      {"If", "bool[]=true [3] [3]", arms, 2},
      {"If", "bool[]=false [3] [3]", arms, 2},
      {"CustomGradient", "[3] f64[3]=[1,2,3]",
       "{rule = \"Constant_grad\"} region(%x: f64[3], %y: f64[3], %dy: f64[3]) { %dx = Sub(%dy, "
       "%dy) return %dx }"},
      {"Fused", "[3] [3]",
       ": f64[3] region(%p: f64[3], %q: f64[3]) { %r = Mul(%p, %q) return %r }"},
  };
  const auto addEach = [&](llvm::StringRef ops, const char *operands,
                           const std::string &rest = "") {
    for (const llvm::StringRef op : llvm::split(ops, ' '))
      rows.push_back({op.str(), operands, rest});
  };
  addEach("Abs Neg Exp Expm1 Log1p Erf Sin Cos Tan Asin ACos Atan Sinh Cosh Tanh Asinh Atanh "
          "Square ReLU Sigmoid Softplus GeLU TensorMove",
          "[2,3]");
  addEach("Log Sqrt Rsqrt Reciprocal Acosh", "[2,3]+");
  addEach("Add Sub Mul RealDiv Div Mod FloorMod Atan2 Maximum Minimum ReluGrad SigmoidGrad "
          "TanhGrad GeLUGrad SigmoidCrossEntropyWithLogits",
          "[2,1,3] [4,1]");
  for (const char *attrs : {"{axes = [0,2]}", "{axes = [1], keep_dims = true}", "{axes = []}"})
    addEach("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd", "[2,3,2]", attrs);
  addEach("ReduceProd", "[4,2]0", "{axes = [1]}");
  for (const std::string flags :
       {"", ", exclusive = true", ", reverse = true", ", exclusive = true, reverse = true"}) {
    addEach("CumSum CumProd", "[2,5]", "{axis = 1" + flags + "}");
    addEach("CumProd", "[5,2]0", "{axis = 0" + flags + "}");
  }
  for (const std::string mode : {"add", "mul", "max", "min"})
    rows.push_back(
        {"TensorScatterElements", scattered + " [2,3]", "{axis = 1, reduction = " + mode + "}"});
  return rows;
}

class GradientCheck {
public:
  explicit GradientCheck(const Row &row) {
    std::vector<std::string> parameters, operands, results;
    std::string constants;
    for (const llvm::StringRef operand : llvm::split(row.operands, ' ')) {
      const std::string name = fmt::format("x{}", operands.size());
      operands.push_back("%" + name);
      if (const auto [type, value] = operand.split('='); !value.empty()) {
        constants += fmt::format("%{} = Constant({}) : {}\n", name, value.str(), type.str());
      } else {
        parameters.push_back(fmt::format("%{}: f64{}", name, operand.rtrim("+0").str()));
        domains_[name] = operand.back();
      }
    }
    for (std::size_t index = 0; index < row.results; ++index)
      results.push_back(fmt::format("%y{}", index));
    forward_ = parseGraph(fmt::format(
        "graph @g({0}) {{\n{1}{2} = {3}({4}) {5}\nreturn {2}\n}}", llvm::join(parameters, ", "),
        constants, llvm::join(results, ", "), row.op, llvm::join(operands, ", "), row.rest));
    for (const ValueId parameter : forward_.parameterValues()) {
      const std::string &name = forward_.name(parameter).str();
      point_[name] = draw(forward_.type(parameter), domains_[name]);
    }
  }

  /// With all results as outputs, and with each alone, so that the others have no gradient.
  void check() {
    checkOutputs(forward_);
    if (forward_.outputs.size() == 1)
      return;
    for (const Output &output : forward_.outputs) {
      Graph partial = forward_;
      partial.outputs = {output};
      checkOutputs(partial);
    }
  }

private:
  Numbers draw(const Type &type, char domain = ' ') {
    Numbers values;
    for (std::int64_t index = 0; index < type.elements(); ++index) {
      const double value = static_cast<double>(engine_()) / std::mt19937::max() * 1.8 - 0.9;
      values.push_back(domain == '+' ? value + 2 : domain == '0' && index % 3 == 0 ? 0 : value);
    }
    return values;
  }

  /// The sum of the outputs, each weighted by its incoming gradient.
  static double weightedSum(const Graph &graph, const NamedNumbers &at) {
    double sum = 0;
    for (const auto &[name, values] : run(graph, at))
      if (const auto sens = at.find(name + ".sens"); sens != at.end())
        sum = std::inner_product(values.begin(), values.end(), sens->second.begin(), sum);
    return sum;
  }

  static Numbers differences(const Graph &graph, NamedNumbers at, const std::string &variable) {
    constexpr double step = 1e-6;
    Numbers slopes;
    for (double &value : at.at(variable)) {
      const double centre = value;
      value = centre + step;
      const double above = weightedSum(graph, at);
      value = centre - step;
      slopes.push_back((above - weightedSum(graph, at)) / (2 * step));
      value = centre;
    }
    return slopes;
  }

  /// With all operands as variables, and with each alone, so that the others need no gradient.
  void checkOutputs(const Graph &graph) {
    NamedNumbers at = point_;
    for (const Output &output : graph.outputs)
      if (isFloat(graph.type(output.value).dtype))
        at[output.name.str() + ".sens"] = draw(graph.type(output.value));
    const NamedNumbers together = run(bprop(graph, withRespectTo({"*"})).graph, at);
    for (const auto &variable : point_) {
      const std::string &name = variable.first;
      INFO(name);
      const Numbers expected = differences(graph, at, name);
      checkClose(together.at(name + ".grad"), expected, 1e-7);
      checkClose(run(bprop(graph, withRespectTo({name})).graph, at).at(name + ".grad"), expected,
                 1e-7);
    }
  }

  std::mt19937 engine_{7};
  std::map<std::string, char> domains_;
  Graph forward_;
  NamedNumbers point_;
};

TEST_CASE("every rule agrees with finite differences") {
  for (const Row &row : gradientTable()) {
    DYNAMIC_SECTION(row.op << " " << row.operands << " " << row.rest) {
      GradientCheck(row).check();
    }
  }
}

TEST_CASE("every op with a rule has a row of finite differences") {
  std::set<std::string, std::less<>> covered;
  for (const Row &row : gradientTable())
    covered.insert(row.op);
  for (const Op op : allOps()) {
    INFO(opName(op));
    CHECK(covered.contains(opName(op)) == (gradientSupport(op) == GradientSupport::Rule));
  }
}

} // namespace
} // namespace gradfuse::test
