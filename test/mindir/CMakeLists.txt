find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(gradfuse_mindir_test name script)
  add_test(NAME mindir-${name} COMMAND Python3::Interpreter -B
           "${CMAKE_CURRENT_SOURCE_DIR}/${script}" $<TARGET_FILE:gradfuse-tool> ${ARGN})
  set_tests_properties(mindir-${name} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/test/python")
endfunction()

set(exports "${PROJECT_SOURCE_DIR}/testdata/mindir")
file(GLOB names CONFIGURE_DEPENDS RELATIVE "${exports}" "${exports}/*-*")
foreach(name IN LISTS names)
  gradfuse_mindir_test(${name} check_export.py "${exports}/${name}" --precision=fp32)
endforeach()
gradfuse_mindir_test(ops check_ops.py "${exports}")
gradfuse_mindir_test(files check_files.py)
gradfuse_mindir_test(samples check_samples.py ${GRADFUSE_MINDIR_SAMPLES})
