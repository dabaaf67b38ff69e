# shellcheck shell=bash
# What the tests of the deployments need: a balancer, Prometheus, a Kubernetes API server with its
# tools, a receiver for traces, and a reader for manual pages.
apt_install haproxy iproute2 man-db prometheus
docker compose version >/dev/null 2>&1 || command -v docker-compose >/dev/null || apt_install docker-compose
conda_install etcd
conda_install kubernetes-client=1.34 kubectl
conda_install kubernetes-helm helm
conda_install kubernetes-server=1.34 kube-apiserver
pip_install grpcio opentelemetry-proto
