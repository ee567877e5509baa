gradfuse_unit_test(eval SOURCES Fold.cpp Graphs.cpp Layouts.cpp Primitives.cpp USES Eval)
