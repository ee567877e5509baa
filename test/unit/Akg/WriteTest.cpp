#include "Kernels.h"

#include "gradfuse/IR/TextForm.h"

#include <cmath>

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

/// Writes a body without its names, as fusion makes it.
AkgKernel written(const std::string &text, const Attrs &attrs = {},
                  TargetKind target = TargetKind::Gpu) {
  Graph body = parseGraph(text);
  for (Output &output : body.outputs)
    output.name = {};
  return writeAkgKernel({Op::Fused, attrs, {std::make_shared<const Graph>(std::move(body))}},
                        target);
}

NamedNumbers runWritten(const std::string &text, const NamedNumbers &inputs) {
  return runKernel(written(text).json, inputs);
}

const std::string halfOfSum = R"(graph @k(%x: f32[2,3]) {
  %sum = ReduceSum(%x) {axes = [1]}
  %half = Constant(0.5) : f32[]
  %y = Mul(%sum, %half)
  return %y
})";

} // namespace

TEST_CASE("a kernel is written as MindSpore writes it") {
  const AkgKernel kernel = written(halfOfSum);
  const std::string type = R"({"data_type":"float32","format":"DefaultFormat",)";
  CHECK(kernel.name.starts_with("Fused_ReduceSum_Mul_fusion_"));
  CHECK(
      kernel.json ==
      R"({"composite":true,"composite_graph":"0","id":0,"input_desc":[[)" + type +
          R"("shape":[2,3],"tensor_name":"input_0"}]],"op":")" + kernel.name +
          R"(","op_desc":[{"attr":[{"data_type":"listInt","name":"axis","value":[1]},)"
          R"({"data_type":"bool","name":"keep_dims","value":false}],"impl_path":"","input_desc":[[)" +
          type +
          R"("name":"input_0","shape":[2,3],"tensor_name":"input_0"}]],)"
          R"("name":"ReduceSum","output_desc":[)" +
          type +
          R"("name":"output_0","shape":[2],"tensor_name":"output_0_0"}]},)"
          R"({"attr":null,"impl_path":"","input_desc":[[)" +
          type + R"("name":"input_0","shape":[2],"tensor_name":"output_0_0"}],[)" + type +
          R"("name":"input_1","shape":[1],"tensor_name":"input_2","value":0.5}]],)"
          R"("name":"Mul","output_desc":[)" +
          type + R"("name":"output_0","shape":[2],"tensor_name":"output_0_1"}]}],"output_desc":[)" +
          type + R"("shape":[2],"tensor_name":"output_0_1"}],"platform":"AKG","process":"cuda"})");
}

TEST_CASE("the name follows the content") {
  const auto replaced = [](const std::string &from, const std::string &to) {
    std::string text = halfOfSum;
    for (std::size_t at = 0; (at = text.find(from)) != std::string::npos;)
      text.replace(at, from.size(), to);
    return written(text).name;
  };
  CHECK(replaced("%x", "%other") == written(halfOfSum).name);
  CHECK(replaced("0.5", "0.25") != written(halfOfSum).name);
  CHECK(replaced("[2,3]", "[2,4]") != written(halfOfSum).name);
  CHECK_REFUSES(written(halfOfSum, {{attr::tag, "../up"}}), "tag must be");
}

TEST_CASE("a long name is cut before its tag") {
  std::string text = "graph @k(%v0: f32[2]) {\n", ops;
  for (int i = 0; i < 20; ++i) {
    text += fmt::format("%v{} = Neg(%v{})\n", i + 1, i);
    ops += "Neg_";
  }
  const AkgKernel kernel = written(text + "return %v20 }", {{attr::tag, "split"}});
  CHECK(kernel.name.starts_with("Fused_" + ops.substr(0, 74) + "_more_split_"));
  CHECK(holds(kernel.json, R"("op_full_name":"Fused_)" + ops + "split\""));
}

TEST_CASE("each output gets an op of its own") {
  CHECK(runWritten(R"(graph @k(%x: f32[2]) {
          %c = Constant(3) : f32[]
          %n = Neg(%x)
          return %x as "a", %c, %n, %n as "b"
        })",
                   {{"input_0", {1, 2}}}) == NamedNumbers{{"output_0_0", {-1, -2}},
                                                          {"output_0_1", {1, 2}},
                                                          {"output_0_2", {3}},
                                                          {"output_0_3", {-1, -2}}});
}

TEST_CASE("a constant that cannot be inline is computed") {
  CHECK(runWritten("graph @k() { %c = Constant(-inf) : f32[2]  return %c }", {}) ==
        NamedNumbers{{"output_0_1", {-INFINITY, -INFINITY}}});
  CHECK(runWritten(R"(graph @k(%x: f32[1,1]) {
          %c = Constant(7) : f32[1,1]
          %y = Concat(%x, %c) {axis = 1}
          return %y
        })",
                   {{"input_1", {1}}}) == NamedNumbers{{"output_0_1", {1, 7}}});
  CHECK_REFUSES(written("graph @k() { %c = Constant([1, 2]) : f32[2]  return %c }"),
                "must be uniform");
}

TEST_CASE("attributes keep their meaning where AKG's differs") {
  const NamedNumbers inputs{{"input_0", {1, 2, 3}}};
  CHECK(runWritten("graph @k(%x: f32[3]) { %y = ReduceSum(%x) {axes = []}  return %y }", inputs)
            .at("output_0_0") == Numbers{1, 2, 3});
  CHECK(runWritten(R"(graph @k(%x: f32[3]) {
          %y = StridedSlice(%x) {begin = [2], end = [-1], strides = [-1]}
          return %y
        })",
                   inputs)
            .at("output_0_0") == Numbers{3, 2, 1});
  CHECK_REFUSES(written("graph @k(%x: f32[3]) { %y = Tan(%x)  return %y }"), "no such primitive");
}

TEST_CASE("a device-shaped operand beside FRACTAL_NZ is not taken for a row") {
  const NamedNumbers outputs =
      runWritten(R"(graph @k(%x: f32[2,1,16,16]{FRACTAL_NZ,lowered}, %v: f32[2,1,1,16]) {
          %y = Add(%v, %x) : f32[2,1,16,16]{FRACTAL_NZ,lowered}
          return %y
        })",
                 {{"input_0", countTo(32)}, {"input_2", Numbers(512)}});
  CHECK(outputs.at("output_0_1")[256 + 5] == 21);
}

TEST_CASE("stitches and parallel parts are written and read") {
  const std::string text = R"(graph @k(%x: f32[2,3], %z: f32[2]) {
    %sum = ReduceSum(%x) {axes = [1], keep_dims = true, stitch = true}
    %y = Sub(%x, %sum)
    %n = Neg(%z)
    return %y, %n
  })";
  const Attrs parts{{attr::parallelParts, {0, 1}}, {attr::coreNum, {2, 1}}};
  const AkgKernel kernel = written(text, parts);
  CHECK(kernel.name.starts_with("Fused_ReduceSum_Sub_fusion_Neg_fusion_parallel_"));
  CHECK(holds(kernel.json, R"("buffer_stitch":{"stitch_op":[["output_0_0"]]})"));
  CHECK(holds(kernel.json, R"("core_num":[2,1],"fusion_type":"block_fusion",)"
                           R"("sub_graph":[["output_0_1"],["output_0_2"]])"));
  CHECK(writtenBack(kernel.json) == kernel.json);
  CHECK(!holds(written(text, parts, TargetKind::Ascend).json, "parallel"));
}

TEST_CASE("names that are kept stay text, and generated ones avoid them") {
  const std::string x = desc("output_0_0", "[1]"), t = desc("t", "[1]"),
                    y = desc(R"(\"y\n)", "[1]");
  CHECK(runKernel(kernel({x}, {op("Neg", {x}, t), op("Abs", {t}, y)}, {y}),
                  {{"output_0_0", {2}}}) == NamedNumbers{{"\"y\n", {2}}});
}
