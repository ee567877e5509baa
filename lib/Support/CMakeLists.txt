gradfuse_library(Support
  SOURCES Error.cpp File.cpp ForeignFile.cpp Json.cpp JsonWriter.cpp Parallel.cpp Text.cpp
          TextStream.cpp Zstd.cpp
  PRIVATE "${GRADFUSE_ZSTD}")
target_link_libraries(gradfuseSupport PUBLIC gradfuse_llvm fmt::fmt nlohmann_json::nlohmann_json)
