#!/bin/bash
# Usage: install.sh conda|crates|npm|gems ARGUMENT...
#
# Installs packages into an image, in addition to those of the image beneath. The package manager
# is borrowed for this, and is removed again. Whatever is written to this script's directory goes too.
set -euo pipefail
shopt -s nullglob
scratch=$(dirname "$0")
export DEBIAN_FRONTEND=noninteractive HOME=$scratch TMPDIR=$scratch

# The host's trust store is lent, for a registry behind a company's own CA.
if [[ -s $scratch/host-ca.pem ]]; then
  export {SSL_CERT_FILE,PIP_CERT,CARGO_HTTP_CAINFO,NODE_EXTRA_CA_CERTS}="$scratch/host-ca.pem"
fi

debian_packages() {
  dpkg-query --show --showformat='${db:Status-Status} ${binary:Package}\n' | sed -n 's/^installed //p' | sort
}

# borrow PACKAGE...: installs Debian packages until give_back.
borrow() {
  debian_packages >"$scratch/before"
  apt-get update -q
  apt-get install -qy --no-install-recommends --no-upgrade -o Dpkg::Options::=--force-unsafe-io "$@"
}

give_back() {
  [[ -f $scratch/before ]] || return 0
  debian_packages | comm -13 "$scratch/before" - | xargs --no-run-if-empty dpkg --force-unsafe-io --purge
  apt-get clean
  rm -rf /var/lib/apt/lists/*
}

# require COMMAND KEY LANGUAGE
require() {
  command -v "$1" >/dev/null && return
  echo "recipe.$2 needs $1 in the image: extend the language $3, or add its Debian package" >&2
  exit 1
}

install_conda() {
  borrow python3-pip
  /usr/bin/python3 -m pip install --no-cache-dir --no-compile --root-user-action=ignore \
    --only-binary=:all: --target "$scratch/library" 'py-rattler>=0.28,<0.31'
  PYTHONPATH=$scratch/library /usr/bin/python3 -B "$scratch/from_conda_forge.py" "$@"
}

# The arguments are pairs: NAME or NAME@VERSION, and its features.
install_crates() {
  require rustc crates rust
  local project=/opt/glovebox/crates
  RUSTC=$(rustc --print sysroot)/bin/rustc
  export RUSTC
  command -v cargo >/dev/null || borrow cargo
  if [[ ! -d $project ]]; then
    # With this edition, Cargo chooses versions that the image's compiler is new enough for.
    cargo new --quiet --lib --vcs none --edition 2024 --name glovebox-crates "$project"
  fi
  cd "$project"
  while (($#)); do
    cargo add "$1" --features "$2"
    shift 2
  done
  cargo build --release --message-format json-render-diagnostics >"$scratch/messages"
  cargo metadata --format-version 1 --filter-platform "$("$RUSTC" --print host-tuple)" >"$scratch/metadata"
  # A crate that a build script also uses is compiled twice, and only the program's copy is optimised.
  jq --raw-output --slurp --slurpfile metadata "$scratch/metadata" '
    . as $messages | $metadata[0].resolve | .root as $root
    | (.nodes[] | select(.id == $root) | .deps[] | . as $crate
        | $messages | map(select(.reason == "compiler-artifact" and .package_id == $crate.pkg
            and .target.kind != ["custom-build"]))
        | max_by(.profile.opt_level) | first(.filenames[] | select(test("[.](rlib|so)$")))
        | "--extern=\($crate.name)=\(.)"),
      ($messages[] | .linked_paths[]? | "-L\(.)")' "$scratch/messages" >arguments
  echo "-Ldependency=$project/target/release/deps" >>arguments
  printf '#!/bin/sh\nexec %s @%s "$@"\n' "$RUSTC" "$project/arguments" >/usr/local/bin/rustc
  chmod +x /usr/local/bin/rustc
}

# Node looks for a package in every directory above a program, for `import` as for `require`.
install_npm() {
  require node npm javascript
  local project=/opt/glovebox/npm
  command -v npm >/dev/null || borrow npm
  mkdir -p "$project"
  npm install --prefix "$project" --install-links --no-audit --no-fund --no-update-notifier "$@"
  ln --symbolic --force --no-target-directory "$project/node_modules" /node_modules
  local program
  for program in "$project"/node_modules/.bin/*; do
    ln --symbolic --force "$program" /usr/local/bin/
  done
}

install_gems() {
  require gem gems ruby
  # For gems with C extensions.
  borrow gcc libc6-dev make ruby-dev
  gem install --no-document "$@"
}

"install_$1" "${@:2}"
give_back
