target_sources(gradfuseDriver PRIVATE BuildCache.cpp CCompiler.cpp Native.cpp OpenMpSetup.cpp
               Profile.cpp)
target_include_directories(gradfuseDriver PRIVATE "${GRADFUSE_C_RUNTIME}")
