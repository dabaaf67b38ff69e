# shellcheck shell=bash
# What the example clients, the Python package and the MCP server are built and driven with.
pip_install 'grpcio-tools>=1.86,<1.87' 'mypy-protobuf>=5.1,<6' googleapis-common-protos hatchling \
  'mcp>=2.4,<3' pytest 'mypy>=2.4,<2.5' types-grpcio types-protobuf
conda_install grpcurl
apt_install golang-go golang-github-golang-protobuf-1-5-dev golang-google-grpc-dev \
  golang-google-protobuf-dev protoc-gen-go protoc-gen-go-grpc libprotobuf-dev protobuf-compiler \
  libgrpc-java libnetty-java libnetty-tcnative-java libnetty-tcnative-jni libperfmark-java \
  libprotobuf-java protobuf-compiler-grpc-java-plugin
command -v javac >/dev/null || apt_install default-jdk-headless
