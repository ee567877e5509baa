gradfuse_unit_test(autodiff
  SOURCES Engine.cpp FiniteDifferences.cpp Harness.cpp PyTorchValues.cpp
  USES Training Eval)
# The engine's tests bring rules of their own.
target_include_directories(unit-autodiff PRIVATE "${PROJECT_SOURCE_DIR}/lib/Autodiff")
