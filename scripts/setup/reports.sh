# shellcheck shell=bash
# The browser in which the HTML report is tested, and the library that drives it.
apt_install chromium
pip_install playwright
