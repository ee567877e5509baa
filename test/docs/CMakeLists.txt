find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_test(NAME docs COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/check_docs.py"
         $<TARGET_FILE:gradfuse-tool>)
add_test(NAME walkthroughs COMMAND Python3::Interpreter -B
         "${CMAKE_CURRENT_SOURCE_DIR}/check_walkthroughs.py" $<TARGET_FILE:gradfuse-tool>)
set_tests_properties(docs walkthroughs PROPERTIES
                     ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/test/python")
