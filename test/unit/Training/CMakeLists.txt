gradfuse_unit_test(training SOURCES Derivatives.cpp TrainingStep.cpp ../Autodiff/Harness.cpp USES Training Eval)
