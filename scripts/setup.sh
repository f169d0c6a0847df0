# shellcheck shell=bash
# Finds or installs the toolchain, makes .venv and drives CMake. Sourced by ./dev.

: "${root:?must be the checkout}"
readonly llvm_version=22
readonly debian_prefix=/usr/lib/llvm-$llvm_version
readonly state=$root/.toolchain
readonly venv=$root/.venv
readonly wheel_venv=$state/wheel
build_dir=$root/build
sanitizer=

readonly debian_llvm_packages=(
  "libmlir-$llvm_version-dev" "mlir-$llvm_version-tools" "llvm-$llvm_version-dev"
  "llvm-$llvm_version-tools" "clang-$llvm_version" "lld-$llvm_version"
  "clang-tidy-$llvm_version" "clang-format-$llvm_version" "libclang-rt-$llvm_version-dev"
)
readonly debian_packages=(
  cmake ninja-build ccache libopenblas-dev libgtest-dev libgmock-dev libzip-dev
  libopenmpi-dev openmpi-bin
  python3-venv python3-dev
)

say() { echo "dev: $*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

# locked NAME COMMAND...: runs the command while no other ./dev holds the lock NAME.
locked() {
  mkdir -p "$state"
  (
    if have flock && ! flock --nonblock 9; then
      say "waiting for another ./dev to finish its $1"
      flock 9
    fi
    "${@:2}" 9>&-
  ) 9>"$state/$1.lock"
}

#===-- Toolchain ---------------------------------------------------------------------------------

is_mlir_prefix() {
  [[ -f $1/lib/cmake/mlir/MLIRConfig.cmake && -x $1/bin/llvm-config ]] &&
    [[ $("$1/bin/llvm-config" --version) == "$llvm_version".* ]]
}

# Sets llvm_prefix to the first installation that has the right MLIR, or fails.
find_mlir() {
  local candidates=("$debian_prefix") tool
  if [[ -n ${MLIR_DIR:-} ]]; then
    is_mlir_prefix "$MLIR_DIR/../../.." ||
      die "MLIR_DIR=$MLIR_DIR is not the lib/cmake/mlir folder of an MLIR $llvm_version"
    candidates=("$(cd "$MLIR_DIR/../../.." && pwd)")
  fi
  for tool in "llvm-config-$llvm_version" llvm-config; do
    if have "$tool"; then candidates+=("$("$tool" --prefix)"); fi
  done
  for llvm_prefix in "${candidates[@]}"; do
    if is_mlir_prefix "$llvm_prefix"; then return 0; fi
  done
  llvm_prefix=
  return 1
}

# Installs those of the given Debian packages that are missing, or fails.
apt_install() {
  have apt-get || return 1
  local package missing=() sudo=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || return 1
    sudo=(sudo)
  fi
  say "installing ${missing[*]}"
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600)
  "${apt[@]}" update || say "apt-get update failed; trying the package lists at hand"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

toolchain_is_ready() { [[ $state/ready -nt ${BASH_SOURCE[0]} ]] && find_mlir; }

install_toolchain() {
  if toolchain_is_ready; then return; fi
  find_mlir || true
  case $llvm_prefix in
    "" | "$debian_prefix")
      apt_install "${debian_llvm_packages[@]}" "${debian_packages[@]}" || find_mlir ||
        die "found no MLIR $llvm_version, and apt cannot install it: get one, and set MLIR_DIR"
      ;;
    *) apt_install "${debian_packages[@]}" || say "relying on your own ${debian_packages[*]}" ;;
  esac
  touch "$state/ready"
}

#===-- Python ------------------------------------------------------------------------------------

find_python() {
  local python
  for python in python3 python3.{11,12,13,14} /usr/bin/python3; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  die "found no Python 3.11 or later with the venv module"
}

venv_is_ready() { [[ -x $1/bin/python ]] && cmp -s "$2" "$1/installed.txt"; }

install_venv() {
  if venv_is_ready "$@"; then return; fi
  say "installing Python packages into $1"
  if [[ ! -x $1/bin/python || ! -x $1/bin/pip ]]; then
    local python
    python=$(find_python)
    "$python" -m venv --clear "$1"
  fi
  "$1/bin/python" -m pip install --quiet -r "$2"
  cp "$2" "$1/installed.txt"
}

# need_venv FOLDER REQUIREMENTS: makes the folder a virtual environment with those packages.
need_venv() { venv_is_ready "$@" || locked set-up install_venv "$@"; }

#===-- Entry points ------------------------------------------------------------------------------

# Installs the toolchain if it is missing, and puts it first on PATH.
set_up_toolchain() {
  toolchain_is_ready || locked set-up install_toolchain
  find_mlir || die "found no MLIR $llvm_version after installing it"
  export PATH=$llvm_prefix/bin:$PATH
}

# Installs whatever a build and its tests need.
set_up() {
  set_up_toolchain
  need_venv "$venv" "$root/requirements-dev.txt"
}

# set_up_wheel [PACKAGE...]: installs whatever a wheel needs, and those Debian packages.
set_up_wheel() {
  set_up_toolchain
  local packages=(libzstd-dev zlib1g-dev "$@")
  locked set-up apt_install "${packages[@]}" || say "relying on your own ${packages[*]}"
  need_venv "$wheel_venv" "$root/requirements-wheel.txt"
  export PATH=$wheel_venv/bin:$PATH MLIR_DIR=$llvm_prefix/lib/cmake/mlir
}

# Makes what follows use a build of its own, with the sanitizer `address` or `thread`.
use_sanitizer() {
  sanitizer=$1
  build_dir=$root/build-$1
  # LLVM's own code is not instrumented, so it would trip over what our copies of its containers
  # and allocators have poisoned.
  export ASAN_OPTIONS=allow_user_poisoning=0:detect_container_overflow=0
  ASAN_OPTIONS+=:allocator_may_return_null=1:verify_asan_link_order=0
  export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
}

# Runs CMake, unless the build was last configured with the same arguments.
configure() {
  local stamp=$build_dir/dev-arguments.txt
  local arguments=(
    -S "$root" -B "$build_dir" -G Ninja
    -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    -DMLIR_DIR="$llvm_prefix/lib/cmake/mlir"
    -DDTENSOR_ENABLE_PYTHON=ON
    -DDTENSOR_SANITIZER="$sanitizer"
    -DPython_EXECUTABLE="$venv/bin/python"
    -DLLVM_EXTERNAL_LIT="$venv/bin/lit"
  )
  if [[ -x $llvm_prefix/bin/clang++ ]]; then
    arguments+=(
      -DCMAKE_C_COMPILER="$llvm_prefix/bin/clang" -DCMAKE_CXX_COMPILER="$llvm_prefix/bin/clang++"
    )
  fi
  if have ccache; then
    arguments+=(-DCMAKE_CXX_COMPILER_LAUNCHER="$root/scripts/cached-compile")
  fi

  if [[ -f $build_dir/build.ninja && -f $stamp ]]; then
    if [[ $(<"$stamp") == "${arguments[*]}" ]]; then return; fi
    # CMake would keep what it found in the previous toolchain.
    rm -f "$build_dir/CMakeCache.txt"
  fi
  cmake "${arguments[@]}"
  echo "${arguments[*]}" >"$stamp"
}

configure_and_build() {
  configure
  ninja -C "$build_dir" "$@"
}

# build [TARGET...]: brings the build up to date.
build() { locked build configure_and_build "$@"; }
