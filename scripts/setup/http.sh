# shellcheck shell=bash
# The clients that glovebox-http must serve as they are, a browser, and a database for replicas.
pip_install judge0==0.0.8 ultra-piston==1.0.1 aiopyston==1.2.1 sandbox-fusion==0.3.7
pip_install playwright pytest websockets
apt_install chromium postgresql
