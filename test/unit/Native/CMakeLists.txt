gradfuse_unit_test(native USES Run
  SOURCES Attention.cpp Engines.cpp Grids.cpp Halves.cpp LargeShapes.cpp Parts.cpp
          Primitives.cpp Tiles.cpp)

# The code for CPUs that multiply bfloat16, at the vector widths of Arm and of AVX-512.
foreach(lanes 4 16)
  add_test(NAME unit-native-pairs-${lanes}-lanes COMMAND unit-native "[pairs]")
  set_tests_properties(unit-native-pairs-${lanes}-lanes PROPERTIES
                       ENVIRONMENT "CC=cc -DGF_IMITATE_PAIRS -DGF_LANES=${lanes}")
endforeach()
