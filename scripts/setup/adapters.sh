# shellcheck shell=bash
# The agent frameworks. They have an environment of their own, because AutoGen needs an older
# protobuf than the stubs' generator does. uv installs it in a fraction of pip's time.
pip_install 'uv>=0.14,<0.15'
frameworks=$GLOVEBOX_TOOLS/frameworks
[[ -x $frameworks/bin/python ]] || python3 -m venv --without-pip "$frameworks"
uv pip install --quiet --python "$frameworks" --requirements tests/adapters/requirements.txt
