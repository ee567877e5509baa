find_package(Python3 REQUIRED COMPONENTS Interpreter)
# Where several versions of LLVM are installed, the tools of any will do.
file(GLOB other_llvms /usr/lib/llvm-*)
find_program(GRADFUSE_LIT NAMES lit.py lit REQUIRED HINTS "${GRADFUSE_LLVM_PREFIX}"
             PATHS ${other_llvms} PATH_SUFFIXES build/utils/lit bin)
find_program(GRADFUSE_FILECHECK FileCheck REQUIRED HINTS "${GRADFUSE_LLVM_PREFIX}"
             PATHS ${other_llvms} PATH_SUFFIXES bin libexec/llvm)
cmake_path(GET GRADFUSE_FILECHECK PARENT_PATH llvm_tools)

file(GENERATE OUTPUT lit.site.cfg.py CONTENT "\
config.tool_folders = [r'$<TARGET_FILE_DIR:gradfuse-tool>', r'${llvm_tools}']
config.test_exec_root = r'${CMAKE_CURRENT_BINARY_DIR}'
config.lit_program = r'${GRADFUSE_LIT}'
lit_config.load_config(config, r'${CMAKE_CURRENT_SOURCE_DIR}/lit.cfg.py')
")
add_test(NAME lit COMMAND Python3::Interpreter "${GRADFUSE_LIT}" -sv "${CMAKE_CURRENT_BINARY_DIR}")
# The longest test starts first.
set_tests_properties(lit PROPERTIES COST 100)
