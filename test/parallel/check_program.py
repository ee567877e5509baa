"""Build program/ with CMake and with warnings as errors, and run it alone and on three ranks.

usage: check_program.py
"""

from pathlib import Path

from ranks import scratch_folder
from running import execute

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    with scratch_folder():
        settings = [f"-DGRADFUSE_SOURCE={HERE.parents[1]}", "-DGRADFUSE_EXECUTABLE=gradfuse"]
        settings += ["-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror", "-GNinja"]
        execute("cmake", "-S", HERE / "program", "-B", "build", *settings)
        execute("cmake", "--build", "build")
        execute("build/pairs", "alone")
        execute("mpirun", "-n", "3", "build/pairs", timeout=120)
        execute("cmake", "-S", "build/line.gradfuse", "-B", "alone", "-GNinja")
        execute("cmake", "--build", "alone", "--target", "CMakeFiles/line.dir/line_runtime.c.o")
