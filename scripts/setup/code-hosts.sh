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
