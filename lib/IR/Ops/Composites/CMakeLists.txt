target_sources(gradfuseIR PRIVATE Activations.cpp Attention.cpp Composites.cpp Losses.cpp
               Normalizations.cpp Optimizers.cpp Random.cpp)
