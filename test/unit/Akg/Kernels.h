// Short ways to write down and to run kernels.
#pragma once

#include "Catch.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Tensor/Elements.h"

#include <llvm/ADT/StringExtras.h>

namespace gradfuse::test {

using Numbers = std::vector<double>;
using NamedNumbers = std::map<std::string, Numbers>;
using Texts = std::vector<std::string>;

inline std::string desc(const std::string &name, const std::string &shape,
                        const std::string &dtype = "float32", const std::string &more = "") {
  return fmt::format(R"({{"tensor_name":"{}","data_type":"{}","shape":{}{}}})", name, dtype, shape,
                     more.empty() ? "" : "," + more);
}

inline std::string op(const std::string &name, const Texts &inputs, const std::string &output,
                      const std::map<std::string, std::string> &attrs = {}) {
  Texts entries;
  for (const auto &[key, value] : attrs)
    entries.push_back(fmt::format(R"({{"name":"{}","value":{}}})", key, value));
  return fmt::format(R"({{"name":"{}","input_desc":[[{}]],"output_desc":[{}],"attr":[{}]}})", name,
                     llvm::join(inputs, "],["), output, llvm::join(entries, ","));
}

inline std::string kernel(const Texts &inputs, const Texts &ops, const Texts &outputs,
                          const std::string &more = R"("process":"cuda")") {
  return fmt::format(R"({{"op":"k","input_desc":[[{}]],"op_desc":[{}],"output_desc":[{}],{}}})",
                     llvm::join(inputs, "],["), llvm::join(ops, ","), llvm::join(outputs, ","),
                     more);
}

inline NamedNumbers runGraph(const Graph &graph, const NamedNumbers &inputs) {
  Tensors arguments;
  for (const ValueId input : graph.parameterValues())
    arguments.push_back(tensorOf(graph.type(input), inputs.at(graph.name(input).str())));
  const Tensors results = evaluateGraph(graph, arguments);
  NamedNumbers outputs;
  for (std::size_t i = 0; i < results.size(); ++i)
    outputs[graph.outputs[i].name.str()] = valuesOf<double>(results[i]);
  return outputs;
}

inline std::string writtenBack(const std::string &json) {
  const Operation fused = readAkgKernels(json).front();
  return writeAkgKernel(fused, *fused.regions.front()->header.target).json;
}

/// Also checks that the kernel computes the same after it is written back.
inline NamedNumbers runKernel(const std::string &json, const NamedNumbers &inputs) {
  NamedNumbers outputs = runGraph(graphOfKernel(readAkgKernels(json).front()), inputs);
  CHECK(runGraph(graphOfKernel(readAkgKernels(writtenBack(json)).front()), inputs) == outputs);
  return outputs;
}

inline Numbers countTo(int count) {
  Numbers numbers;
  for (int i = 0; i < count; ++i)
    numbers.push_back(i);
  return numbers;
}

inline bool holds(const std::string &text, const std::string &part) {
  return text.find(part) != std::string::npos;
}

} // namespace gradfuse::test
