target_sources(gradfuseIR PRIVATE AscendOps.cpp)
