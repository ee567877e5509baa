gradfuse_unit_test(cpu USES Run
  SOURCES Attention.cpp Engines.cpp Halves.cpp LargeShapes.cpp Parts.cpp Primitives.cpp Tiles.cpp)

# The code for CPUs that multiply bfloat16, at the vector widths of Arm and of AVX-512.
foreach(lanes 4 16)
  add_test(NAME unit-cpu-pairs-${lanes}-lanes COMMAND unit-cpu "[pairs]")
  set_tests_properties(unit-cpu-pairs-${lanes}-lanes PROPERTIES
                       ENVIRONMENT "CC=cc -DGF_IMITATE_PAIRS -DGF_LANES=${lanes}")
endforeach()
