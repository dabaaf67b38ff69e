# shellcheck shell=bash
# What the executor's tests need: a base image without a registry, a terminal, a second gRPC client,
# and the makings of an image with another libc.
apt_install debootstrap tmux musl-tools
conda_install grpcurl
