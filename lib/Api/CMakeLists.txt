# Shared, with all else hidden inside it: users need neither LLVM's headers nor its libraries, and
# may link an LLVM of their own.
add_library(gradfuse SHARED Compiler.cpp)
add_library(gradfuse::gradfuse ALIAS gradfuse)
gradfuse_configure_target(gradfuse)
set_target_properties(gradfuse PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(gradfuse PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(gradfuse PRIVATE gradfuseDriver)
target_link_options(gradfuse PRIVATE LINKER:--exclude-libs,ALL)
