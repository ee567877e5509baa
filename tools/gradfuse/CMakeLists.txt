add_executable(gradfuse-tool
  CommandLine.cpp CompileCommand.cpp InspectCommand.cpp Main.cpp OptCommand.cpp
  Progress.cpp RunCommand.cpp Terminal.cpp)
add_executable(gradfuse::tool ALIAS gradfuse-tool)
gradfuse_configure_target(gradfuse-tool)
set_target_properties(gradfuse-tool PROPERTIES OUTPUT_NAME gradfuse)
target_compile_definitions(gradfuse-tool PRIVATE GRADFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gradfuse-tool PRIVATE gradfuseRun gradfuseInspect)
