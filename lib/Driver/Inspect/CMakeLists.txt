target_sources(gradfuseDriver PRIVATE Inspect.cpp InspectOps.cpp)
