gradfuse_library(Support
  SOURCES Depfile.cpp Error.cpp File.cpp FileSwitch.cpp Flags.cpp ForeignFile.cpp Json.cpp
          JsonWriter.cpp Parallel.cpp StagedFolder.cpp Text.cpp TextStream.cpp Zip.cpp Zstd.cpp
  PRIVATE "${GRADFUSE_MINIZIP}" "${GRADFUSE_ZSTD}")
target_link_libraries(gradfuseSupport PUBLIC gradfuse_llvm fmt::fmt nlohmann_json::nlohmann_json)
