# The generated CUDA: built by nvcc, and run on the host through host-nvcc.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(CUDAToolkit 12 QUIET)
find_path(GRADFUSE_CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_program(GRADFUSE_GCC gcc)
# host-nvcc uses GCC's AddressSanitizer, which cannot share a process with another.
if(NOT CUDAToolkit_FOUND OR NOT GRADFUSE_CUDNN_INCLUDE_DIR OR NOT GRADFUSE_GCC OR GRADFUSE_SANITIZE
   OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME cuda COMMAND Python3::Interpreter -c "exit(77)")
  set_tests_properties(cuda PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# host-nvcc builds these itself. Here the build's warnings and clang-tidy see them.
file(GLOB stand_ins CONFIGURE_DEPENDS host/*.cpp)
add_library(cuda-on-host OBJECT ${stand_ins})
gradfuse_configure_target(cuda-on-host)
target_compile_options(cuda-on-host PRIVATE -O0)
target_include_directories(cuda-on-host SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} "${GRADFUSE_CUDNN_INCLUDE_DIR}")

execute_process(COMMAND "${GRADFUSE_GCC}" -print-file-name=libasan.so OUTPUT_VARIABLE asan
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(everywhere "PYTHONPATH=${PROJECT_SOURCE_DIR}/test/python" "CUDA_HOME=${CUDAToolkit_BIN_DIR}/..")
set(on_host "CUDACXX=${CMAKE_CURRENT_SOURCE_DIR}/host-nvcc --asan" "LD_PRELOAD=${asan}"
            ASAN_OPTIONS=detect_leaks=0)

# gradfuse_cuda_test(NAME SCRIPT argument...) runs on the host, with a seed of its own.
function(gradfuse_cuda_test name script)
  add_test(NAME cuda-${name} COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/test/${script}"
           $<TARGET_FILE:gradfuse-tool> ${ARGN})
  string(LENGTH "${name}${ARGN}" seed)
  set_tests_properties(cuda-${name} PROPERTIES ENVIRONMENT "${everywhere};${on_host};HOST_CUDA_SEED=${seed}")
endfunction()

function(gradfuse_cuda_case case suffix)
  gradfuse_cuda_test(${case}${suffix} models/check_case.py "${PROJECT_SOURCE_DIR}/testdata/cases/${case}"
                     --target=gpu --codegen=native ${ARGN} --engine=native)
endfunction()

file(GLOB cases CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/testdata/cases" "${PROJECT_SOURCE_DIR}/testdata/cases/*")
foreach(case IN LISTS cases)
  gradfuse_cuda_case(${case} "")
  gradfuse_cuda_case(${case} -bf16 --precision=bf16)
endforeach()
foreach(case gpt2 lenet)
  gradfuse_cuda_case(${case} -mixed --precision=mixed)
  gradfuse_cuda_case(${case} -O0 -O0)
endforeach()

gradfuse_cuda_test(engine cuda/check_engine.py)
gradfuse_cuda_test(entries models/check_entries.py --target=gpu --codegen=native --engine=native)
gradfuse_cuda_test(api cuda/check_api.py)

# The scripts of the lit tests find gradfuse on the path.
function(gradfuse_cuda_lit_script name script)
  add_test(NAME cuda-${name} COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/test/lit/${script}"
           ${ARGN} --target=gpu --codegen=native)
  set_tests_properties(cuda-${name} PROPERTIES
                       ENVIRONMENT "${everywhere};${on_host};PATH=$<TARGET_FILE_DIR:gradfuse-tool>:$ENV{PATH}")
endfunction()

find_path(GRADFUSE_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_program(GRADFUSE_MPIRUN mpirun)
if(GRADFUSE_NCCL_INCLUDE_DIR AND GRADFUSE_MPIRUN)
  gradfuse_cuda_lit_script(parallel ../parallel/check_training.py)
  set_tests_properties(cuda-parallel PROPERTIES PROCESSORS 2)
endif()
gradfuse_cuda_lit_script(accumulate Autodiff/Inputs/fine_tune.py "${PROJECT_SOURCE_DIR}/testdata/fine_tuning"
                         "${CMAKE_CURRENT_BINARY_DIR}/accumulate" accumulate_adamw)
gradfuse_cuda_lit_script(derivatives Autodiff/Inputs/derivatives.py "${PROJECT_SOURCE_DIR}/testdata/derivatives"
                         "${CMAKE_CURRENT_BINARY_DIR}/derivatives" penalty native)
gradfuse_cuda_lit_script(budget Plan/Inputs/budget.py "${CMAKE_CURRENT_BINARY_DIR}/budget"
                         "${PROJECT_SOURCE_DIR}/testdata/cases/bert/model.onnx"
                         "${PROJECT_SOURCE_DIR}/testdata/cases/bert/inputs.safetensors" native
                         --optimizer=sgd --lr=1e-5)

add_test(NAME cuda-units COMMAND unit-native "[cuda]")
set_tests_properties(cuda-units PROPERTIES ENVIRONMENT "${everywhere};${on_host};GRADFUSE_TEST_CUDA=1")
add_test(NAME cuda-units-declined COMMAND unit-native "attention on long rows*,convolutions of 16-bit*")
set_tests_properties(cuda-units-declined PROPERTIES
                     ENVIRONMENT "${everywhere};${on_host};GRADFUSE_TEST_CUDA=1;HOST_CUDNN_DECLINES=1")

foreach(part cmake bert_base gpt2_124m resnet50)
  add_test(NAME cuda-nvcc-${part} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/check_nvcc.py"
           $<TARGET_FILE:gradfuse-tool> "${CUDAToolkit_NVCC_EXECUTABLE}" ${part})
  set_tests_properties(cuda-nvcc-${part} PROPERTIES ENVIRONMENT "${everywhere}")
endforeach()
