// usage: flags MODEL FOLDER FLAG...
// Compiles MODEL with a loss and an optimizer from the request, and with the flags on top of them.
#include <gradfuse/Compiler.h>

#include <cstdio>

int main(int argc, char **argv) {
  if (argc < 3)
    return 1;
  gradfuse::CompileRequest request;
  request.model = argv[1];
  request.outputFolder = argv[2];
  request.loss = gradfuse::CompileRequest::Loss::Mse;
  request.optimizer = gradfuse::CompileRequest::Optimizer::Sgd;
  std::string details;
  const gradfuse::CompileResult result =
      gradfuse::compileWithFlags(request, {argv + 3, argv + argc}, &details);
  std::printf("%d %s\n%s", result.status, result.error.c_str(), details.c_str());
}
