# shellcheck shell=bash
# What compares today's contract with a release's, a client that takes that release's contract, and
# a clock that can be set for one process.
conda_install buf=1.66
conda_install grpcurl
apt_install faketime
