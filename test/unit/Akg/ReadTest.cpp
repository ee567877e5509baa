#include "Kernels.h"

#include <cmath>

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

const std::string nzLabel = R"("format":"FRACTAL_NZ")";

/// One op on the input `x`, which counts up from 0.
Numbers onCounting(const std::string &name, const Shape &from, const std::string &to,
                   const std::map<std::string, std::string> &attrs) {
  const std::string x = desc("x", toString(from)), y = desc("y", to);
  return runKernel(kernel({x}, {op(name, {x}, y, attrs)}, {y}),
                   {{"x", countTo(elementCount(from))}})
      .at("y");
}

/// The list under `output_desc` at the top level, which is the last one in a written kernel.
std::string listedOutputs(const std::string &json) {
  return json.substr(json.rfind("output_desc"));
}

} // namespace

TEST_CASE("old spellings are read") {
  const std::string x = desc("x", "[2]", "float32", R"("format":"NCHW")"), y = desc("y", "[2]");
  const std::string add =
      fmt::format(R"({{"name":"TensorAdd","attr":{{}},"input_desc":[[{},{}]],"output_desc":[{}]}})",
                  desc("x", "[2]"), desc("s", "[1]"), y);
  CHECK(runKernel(kernel({x, desc("s", "[]")}, {add}, {y}), {{"x", {1, 2}}, {"s", {10}}}) ==
        NamedNumbers{{"y", {11, 12}}});

  CHECK(onCounting("ReduceSum", {2, 3}, "[2]", {{"axis", "-1"}}) == Numbers{3, 12});
  CHECK(onCounting("ReduceSum", {2, 3}, "[1]", {{"axis", "[]"}}) == Numbers{15});
  CHECK(onCounting("Reshape", {2, 2}, "[4]", {{"shape", "[-1]"}, {"x_shape", "[[1.5]]"}}) ==
        countTo(4));
}

TEST_CASE("a comparison may yield numbers, and Select may take them") {
  const std::string x = desc("x", "[3]"), mask = desc("m", "[3]"), y = desc("y", "[3]");
  const std::string one = desc("c", "[1]", "float32", R"("value":1)");
  CHECK(runKernel(kernel({x}, {op("Greater", {x, one}, mask), op("Select", {mask, x, one}, y)},
                         {mask, y}),
                  {{"x", {0, 1, 5}}}) == NamedNumbers{{"m", {0, 0, 1}}, {"y", {1, 1, 5}}});
}

TEST_CASE("ops that only AKG has become IR ops") {
  CHECK(onCounting("UnPadAkg", {2, 3}, "[2,2]", {{"tail", "[0,1]"}}) == Numbers{0, 1, 3, 4});
  CHECK(onCounting("PadAkg", {2}, "[5]", {{"head", "[1]"}, {"tail", "[2]"}, {"pad_val", "7"}}) ==
        Numbers{7, 0, 1, 7, 7});
  CHECK(onCounting("ZerosLike", {2}, "[2]", {}) == Numbers{0, 0});
  CHECK(onCounting("EquivFormat", {2}, "[2]", {}) == Numbers{0, 1});
  CHECK(onCounting("AddMinValue", {2}, "[2]", {}) == Numbers{0x1p-126, 1});
  CHECK(onCounting("ElemAny", {2}, "[1]", {}) == Numbers{1});
  CHECK(onCounting("ElemAll", {2}, "[1]", {}) == Numbers{0});
  CHECK(onCounting("Tile", {2}, "[2,2]", {{"multiples", "[2,1]"}}) == Numbers{0, 1, 0, 1});
  CHECK(std::abs(onCounting("FastGeLU", {2}, "[2]", {})[1] - 1 / (1 + std::exp(-1.702))) < 1e-6);

  const std::string a = desc("a", "[2]"), b = desc("b", "[2]"), y = desc("y", "[2]");
  const NamedNumbers inputs{{"a", {1, 4}}, {"b", {2, 3}}};
  CHECK(runKernel(kernel({a, b}, {op("SelectGT", {a, b, b, a}, y)}, {y}), inputs)["y"] ==
        Numbers{1, 3});
  CHECK(runKernel(kernel({a, b}, {op("AddN", {a, b, a}, y)}, {y}), inputs)["y"] == Numbers{4, 11});
}

TEST_CASE("StridedSlice follows its masks") {
  const auto slice = [](const char *to, const char *begin, const char *end, const char *strides,
                        std::map<std::string, std::string> masks) {
    masks.insert({{"begin", begin}, {"end", end}, {"strides", strides}});
    return onCounting("StridedSlice", {2, 3}, to, masks);
  };
  CHECK(slice("[1,3]", "[-1]", "[9]", "[1]", {}) == Numbers{3, 4, 5});
  CHECK(slice("[2,3]", "[0,0]", "[2,0]", "[1,-1]", {{"begin_mask", "2"}, {"end_mask", "2"}}) ==
        Numbers{2, 1, 0, 5, 4, 3});
  CHECK(slice("[2]", "[0,-1]", "[0,0]", "[1,1]",
              {{"ellipsis_mask", "1"}, {"shrink_axis_mask", "2"}}) == Numbers{2, 5});
  CHECK(slice("[2,1,1]", "[0,0,1]", "[2,0,2]", "[1,1,1]", {{"new_axis_mask", "2"}}) ==
        Numbers{1, 4});
}

TEST_CASE("a plain operand beside FRACTAL_NZ is a row or a column") {
  const std::string x = desc("x", "[2,2,16,16]", "float32", nzLabel);
  const std::string y = desc("y", "[2,2,16,16]", "float32", nzLabel);
  const auto add = [&](const std::string &shape) {
    return kernel({x, desc("v", shape)}, {op("Add", {x, desc("v", shape)}, y)}, {y},
                  R"("process":"aicore")");
  };
  const NamedNumbers inputs{{"x", Numbers(1024)}, {"v", countTo(32)}};
  // Row 3 and column 21 of the matrix.
  const std::size_t position = ((1 * 2 + 0) * 16 + 3) * 16 + 5;
  CHECK(runKernel(add("[32]"), inputs)["y"][position] == 21);
  CHECK(runKernel(add("[32,1]"), inputs)["y"][position] == 3);
  CHECK_REFUSES(readAkgKernels(add("[32,32]")), "needs a TransData");
}

TEST_CASE("Conv2D has its channels last, and writes back as one op") {
  const std::string label = R"("format":"NHWC")";
  const std::string x = desc("x", "[1,1,3,2]", "float16", label);
  const std::string w = desc("w", "[2,1,1,2]", "float16", label);
  const std::string y = desc("y", "[1,1,2,2]", "float16", label);
  const std::string json =
      kernel({x, w}, {op("Conv2D", {x, w}, y, {{"stride", "[1,1,1,2]"}})}, {y});
  CHECK(runKernel(json, {{"x", countTo(6)}, {"w", {1, 10, 2, 0}}})["y"] == Numbers{10, 0, 54, 8});
  CHECK(!holds(writtenBack(json), "Transpose"));
}

TEST_CASE("an overwritten input comes back, and the kernel keeps its interface") {
  const std::string a = desc("a", "[2]"), b = desc("b", "[2]"), n = desc("n", "[2]");
  const std::string d = desc("d", "[2]"), e = desc("e", "[2]");
  const NamedNumbers inputs{{"a", {1, 2}}, {"b", {3, 4}}};
  const std::map<std::string, std::string> fake{{"fake_output", "true"}};

  SECTION("Assign yields the new value; later readers see the old one") {
    const std::string json = kernel({a, b}, {op("Assign", {a, b}, d), op("Neg", {a}, n)}, {d, n});
    CHECK(runKernel(json, inputs) == NamedNumbers{{"a", {3, 4}}, {"d", {3, 4}}, {"n", {-1, -2}}});
    CHECK(!holds(listedOutputs(writtenBack(json)), R"("a")"));
  }
  SECTION("a real output is the third input") {
    const std::string json =
        kernel({a, b}, {op("Neg", {a}, n), op("InplaceAssign", {a, b, n}, d)}, {d});
    CHECK(runKernel(json, inputs) == NamedNumbers{{"a", {3, 4}}, {"d", {-1, -2}}});
  }
  SECTION("a chain of writes ends in one fake output") {
    const std::string json = kernel(
        {a, b}, {op("InplaceAssign", {a, b, b}, d, fake), op("InplaceAssign", {b, a, d}, e, fake)},
        {e});
    CHECK(runKernel(json, inputs) == NamedNumbers{{"a", {3, 4}}, {"b", {1, 2}}});
    const std::string outputs = listedOutputs(writtenBack(json));
    CHECK(holds(outputs, R"("e")"));
    CHECK(outputs.find("tensor_name") == outputs.rfind("tensor_name"));
  }
}

TEST_CASE("the kernels of an envelope are joined by their tensors' names") {
  const auto join = [](const std::string &first, const std::string &second) {
    std::vector<Graph> graphs;
    for (const Operation &fused : readAkgKernels(writeAkgEnvelope({{"", first}, {"", second}})))
      graphs.push_back(graphOfKernel(fused));
    return joinKernels(graphs);
  };
  const auto unary = [](const char *name, const char *from, const char *to) {
    return kernel({desc(from, "[1]")}, {op(name, {desc(from, "[1]")}, desc(to, "[1]"))},
                  {desc(to, "[1]")});
  };
  CHECK(runGraph(join(unary("Neg", "t", "y"), unary("Sqrt", "x", "t")), {{"x", {9}}}) ==
        NamedNumbers{{"t", {3}}, {"y", {-3}}});
  CHECK(runGraph(join(unary("Neg", "x", "y"), unary("Sqrt", "x", "y")),
                 {{"0/x", {1}}, {"1/x", {4}}}) == NamedNumbers{{"0/y", {-1}}, {"1/y", {2}}});
  CHECK_REFUSES(join(unary("Neg", "x", "y"), unary("Neg", "y", "x")), "in a cycle");
}

TEST_CASE("a malformed kernel is refused") {
  const std::string x = desc("x", "[2]"), y = desc("y", "[2]");
  const auto read = [&](const std::string &oneOp) {
    return readAkgKernels(kernel({x}, {oneOp}, {y}));
  };
  CHECK_REFUSES(read(op("Softmax", {x}, y)), "op 'Softmax' for 'y': this op is not supported");
  CHECK_REFUSES(read(op("Neg", {desc("z", "[2]")}, y)), "'z' is used before it is defined");
  CHECK_REFUSES(read(op("Neg", {desc("x", "[3]")}, y)), "defined as f32[2], but used as f32[3]");
  CHECK_REFUSES(read(op("Neg", {x}, x)), "defined twice");
  CHECK_REFUSES(read(op("Neg", {}, y)), "needs more than 0 inputs");
  CHECK_REFUSES(read(op("Neg", {desc("x", "[-1]")}, y)), "must be static");
  CHECK_REFUSES(read(op("Neg", {desc("x", "[2]", "complex64")}, y)),
                "'complex64' is not supported");
  CHECK_REFUSES(read(op("ReduceSum", {x}, y)), "declared as f32[2]");
  CHECK_REFUSES(read(op("Transpose", {x}, y)), "'perm' is missing");
  CHECK_REFUSES(read(op("Assign", {desc("c", "[2]", "float32", R"("value":0)"), x}, y)),
                "not an input");
  CHECK_REFUSES(readAkgKernels(R"({"op":"Add_1","process":"cuda"})"), "not a composite kernel");
  CHECK_REFUSES(readAkgKernels(R"({"multi_graph":true,"graph_desc":[]})"), "holds no kernel");
  CHECK_REFUSES(readAkgKernels("[1]"), "is no AKG kernel");
}
