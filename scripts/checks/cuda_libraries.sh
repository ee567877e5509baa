# usage: source cuda_libraries.sh FOLDER
# Lets nvcc and the loader find the cuBLAS and cuDNN that come with PyTorch, where the toolkit has none
# of its own. Their wheels lack the names that a linker looks for, so FOLDER gets links.
mkdir -p "$1"
for library in cublasLt cudnn; do
  echo "#include <$library.h>" >"$1/trial.c"
  if nvcc -shared "$1/trial.c" "-l$library" -o "$1/trial.so" 2>/dev/null; then
    continue
  fi
  wheels=$(python3 -c 'import nvidia; print(nvidia.__path__[0])')
  found=$(find "$wheels" -name "lib$library.so.*" -print -quit)
  ln -sf "$found" "$1/lib$library.so"
  export CPATH=${CPATH:+$CPATH:}${found%/*}/../include LIBRARY_PATH=$1${LIBRARY_PATH:+:$LIBRARY_PATH}
  export LD_LIBRARY_PATH=${found%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
