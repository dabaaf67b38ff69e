# shellcheck shell=bash
# What the executor's tests need: a terminal, the makings of an image with another libc, and a second
# gRPC client.
apt_install tmux musl-tools
# And those of engines: the other way to a base image, a small image, a registry, and Podman.
apt_install debootstrap busybox-static docker-registry apache2-utils podman iproute2 iptables
conda_install grpcurl
