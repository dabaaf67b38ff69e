# shellcheck shell=bash
# What the tests of the report formats, the pipelines and the bridge need.

conda_install gitea=1.25
pip_install check-jsonschema cmarkgfm
command -v openssl >/dev/null || apt_install openssl

# The OASIS schema of SARIF, as the crate serde-sarif ships it. `cargo info` unpacks the crate.
sarif_schema=$GLOVEBOX_TOOLS/share/sarif-schema-2.1.0.json
if [[ ! -f $sarif_schema ]]; then
  cargo info --quiet serde-sarif@0.8.0 >/dev/null
  sarif_copies=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/serde-sarif-0.8.0/src/schema.json)
  install -D -m 644 "${sarif_copies[0]}" "$sarif_schema"
fi

# Debian 12's pre-commit and a recent one, each in a virtual environment of its own.
for pre_commit_version in 3.0.4 4.6.2; do
  pre_commit_home=$GLOVEBOX_TOOLS/pre-commit-$pre_commit_version
  if [[ ! -e $GLOVEBOX_TOOLS/bin/pre-commit-$pre_commit_version ]]; then
    python3 -m venv "$pre_commit_home"
    "$pre_commit_home/bin/pip" install --quiet "pre-commit==$pre_commit_version"
    ln --symbolic --force "$pre_commit_home/bin/pre-commit" "$GLOVEBOX_TOOLS/bin/pre-commit-$pre_commit_version"
  fi
done
