# shellcheck shell=bash
# The peers that the reviewer's complexity measures are checked against.
pip_install radon lizard
