# Sourced by the other scripts: installs missing packages on Debian and Ubuntu.

build_packages=(g++ cmake ninja-build ccache llvm llvm-dev libfmt-dev nlohmann-json3-dev
  libminizip-dev libprotozero-dev libtinfo-dev libzstd-dev zlib1g-dev)

# The package with lit and FileCheck carries LLVM's version in its name.
llvm_tools_package() {
  echo "llvm-$(llvm-config --version | cut -d. -f1)-tools"
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: see that the equivalents of these are installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    # Also true of a name that an installed package provides.
    dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides},\n' |
      grep -E "^installed( .*)? ${package//+/\\+}[ ,]" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing missing packages: ${missing[*]}"
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
