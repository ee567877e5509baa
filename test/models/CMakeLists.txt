find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(gradfuse_model_test name script)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}"
           $<TARGET_FILE:gradfuse-tool> ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/test/python")
endfunction()

file(GLOB cases CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/testdata/cases/*/case.json")
foreach(description IN LISTS cases)
  cmake_path(GET description PARENT_PATH case)
  cmake_path(GET case FILENAME name)
  gradfuse_model_test(model-${name}-ascend check_case.py "${case}")
  gradfuse_model_test(model-${name}-ascend-fp32 check_case.py "${case}" --precision=fp32)
  gradfuse_model_test(model-${name}-gpu check_case.py "${case}" --target=gpu)
  gradfuse_model_test(model-${name}-cpu check_case.py "${case}" --target=cpu)
  gradfuse_model_test(model-${name}-cpu-bf16 check_case.py "${case}" --target=cpu --precision=bf16)
  gradfuse_model_test(model-${name}-cpu-akg check_case.py "${case}" --target=cpu --codegen=akg
                      --engine=reference)
  gradfuse_model_test(model-${name}-cpu-O0 check_case.py "${case}" --target=cpu -O0
                      --engine=reference)
endforeach()

# The C compiler takes seconds for each of these, so the rarer settings get only a sample.
foreach(name bert lenet)
  gradfuse_model_test(model-${name}-cpu-O0-native check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/${name}" --target=cpu -O0)
  gradfuse_model_test(model-${name}-cpu-akg-native check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/${name}" --target=cpu --codegen=akg)
  gradfuse_model_test(model-${name}-gpu-O0 check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/${name}" --target=gpu -O0)
  gradfuse_model_test(model-${name}-gpu-native check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/${name}" --target=gpu --codegen=native
                      --engine=reference)
  gradfuse_model_test(model-${name}-gpu-bf16 check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/${name}" --target=gpu --precision=bf16)
  gradfuse_model_test(model-${name}-onednn check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/${name}" --target=cpu --library=onednn)
endforeach()

# Vectors of NEON's and AVX-512's widths, from whatever instructions the host has.
foreach(lanes 4 16)
  gradfuse_model_test(model-lenet-cpu-${lanes}-lanes check_case.py
                      "${PROJECT_SOURCE_DIR}/testdata/cases/lenet" --target=cpu)
  set_property(TEST model-lenet-cpu-${lanes}-lanes APPEND PROPERTY ENVIRONMENT
               "CC=cc -DGF_LANES=${lanes}")
endforeach()

foreach(name bert lenet mobilenet_v2 unet)
  gradfuse_model_test(dumps-${name} check_dumps.py "${PROJECT_SOURCE_DIR}/testdata/cases/${name}")
endforeach()

gradfuse_model_test(entries-cpu check_entries.py --target=cpu)
gradfuse_model_test(entries-gpu check_entries.py --target=gpu)
gradfuse_model_test(entries-ascend check_entries.py --target=ascend --precision=fp32)

gradfuse_model_test(onnx-export-models check_onnx_export.py cases training)
gradfuse_model_test(onnx-export-ops check_onnx_export.py primitives gradients onnx)

gradfuse_model_test(torch-training check_torch_training.py "${PROJECT_SOURCE_DIR}/testdata/torch")
file(GLOB exports CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/testdata/torch/ops/*.pt2.zst")
foreach(export IN LISTS exports)
  cmake_path(GET export STEM name)
  gradfuse_model_test(torch-${name} check_torch_ops.py "${export}" --target=gpu --codegen=native)
endforeach()
