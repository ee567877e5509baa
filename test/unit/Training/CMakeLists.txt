gradfuse_unit_test(training SOURCES TrainingStep.cpp ../Autodiff/Harness.cpp USES Training Eval)
