// Compiles MODEL into the folders PREFIX0 to PREFIX5 at once, and prints why a missing model fails.
#include <gradfuse/Compiler.h>

#include <array>
#include <cstdio>
#include <thread>

int main(int argc, char **argv) {
  if (argc != 3)
    return 1;
  std::array<gradfuse::CompileResult, 7> results;
  std::vector<std::thread> threads;
  for (std::size_t index = 0; index < results.size(); ++index) {
    gradfuse::CompileRequest request;
    request.model = index + 1 < results.size() ? argv[1] : "absent.onnx";
    request.outputFolder = argv[2] + std::to_string(index);
    request.target = static_cast<gradfuse::CompileRequest::Target>(index % 3);
    request.loss = gradfuse::CompileRequest::Loss::SoftmaxCe;
    request.optimizer = gradfuse::CompileRequest::Optimizer::AdamW;
    threads.emplace_back([&result = results[index], request] { result = compileModel(request); });
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    threads[index].join();
    std::printf("%d %s\n", results[index].status, results[index].error.c_str());
  }
}
