# shellcheck shell=bash
# Sourced from the repository's root. Defines the installers that scripts/setup/*.sh use, and puts
# what they install on PATH. Only Debian packages go outside target/.

tools=${GLOVEBOX_TOOLS:-$PWD/target/tools}
export GLOVEBOX_TOOLS=$tools
export PATH=$tools/venv/bin:$tools/bin:$PATH:/usr/sbin:/sbin
mkdir -p "$tools/bin" "$tools/installed"
# An installer can shadow a program that has already run, as the virtual environment does python3.
set +o hashall

as_root() {
  if ((EUID == 0)); then "$@"; else sudo env "PATH=$PATH" "$@"; fi
}

# apt_install PACKAGE...: those that are missing.
apt_install() {
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if [[ ! -v apt_updated ]]; then
    as_root apt-get update --quiet=2
    apt_updated=
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --option DPkg::Lock::Timeout=600 \
    --no-install-recommends "${missing[@]}" >/dev/null
}

# pip_install REQUIREMENT...: into one virtual environment.
pip_install() {
  local stamp=$tools/installed/pip-${*//[^a-zA-Z0-9.]/_}
  [[ -f $stamp ]] && return 0
  [[ -x $tools/venv/bin/pip ]] || python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet "$@"
  touch "$stamp"
}

# conda_install PACKAGE [PROGRAM...]: from conda-forge, in a prefix of its own. Only the named
# programs go on PATH; the default is the one named like the package.
conda_install() {
  local package=${1%%[=<>]*} program
  local stamp=$tools/installed/conda-${*//[^a-zA-Z0-9.]/_}
  [[ -f $stamp ]] && return 0
  if ! command -v micromamba >/dev/null; then
    echo "The tests take $package from conda-forge: install micromamba, and run this again." >&2
    return 1
  fi
  micromamba create --quiet --yes --prefix "$tools/conda/$package" --override-channels --channel conda-forge "$1"
  shift
  for program in "${@:-$package}"; do
    ln --symbolic --force "$tools/conda/$package/bin/$program" "$tools/bin/$program"
  done
  touch "$stamp"
}

# Everything that any test needs.
install_test_tools() {
  local part
  for part in scripts/setup/*.sh; do
    # shellcheck source=/dev/null
    source "$part"
  done
}
