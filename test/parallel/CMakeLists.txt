# --data-parallel under a real mpirun.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(GRADFUSE_MPIRUN mpirun)
find_program(GRADFUSE_MPICC mpicc)
if(NOT GRADFUSE_MPIRUN OR NOT GRADFUSE_MPICC)
  add_test(NAME parallel COMMAND Python3::Interpreter -c "exit(77)")
  set_tests_properties(parallel PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

function(gradfuse_parallel_test name script)
  add_test(NAME parallel-${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set(environment "PYTHONPATH=${PROJECT_SOURCE_DIR}/test/python" "PATH=$<TARGET_FILE_DIR:gradfuse-tool>:$ENV{PATH}")
  # Ranks spin while they wait for each other, so they need the cores to themselves.
  set_tests_properties(parallel-${name} PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2 TIMEOUT 600
                                                   ENVIRONMENT "${environment}")
endfunction()

gradfuse_parallel_test(cpu check_training.py --target=cpu)
gradfuse_parallel_test(ascend check_training.py --target=ascend --precision=fp32)
gradfuse_parallel_test(failures check_failures.py)
if(NOT GRADFUSE_SANITIZE)
  gradfuse_parallel_test(gpu check_training.py --target=gpu)
  gradfuse_parallel_test(network check_network.py)
  gradfuse_parallel_test(program check_program.py)
endif()
