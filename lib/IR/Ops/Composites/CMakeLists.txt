target_sources(gradfuseIR PRIVATE Activations.cpp Composites.cpp Losses.cpp Normalizations.cpp
               Optimizers.cpp)
