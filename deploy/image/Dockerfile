# The services' images. ./build gathers the binaries and builds each target.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS executor
# The CLI is here for `glovebox images` and `glovebox audit`.
COPY glovebox glovebox-executor /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-executor"]

FROM ${BASE} AS reviewer
COPY glovebox-review /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-review"]

FROM ${BASE} AS gateway
RUN apt-get update && apt-get install --yes --no-install-recommends haproxy \
    && rm -rf /var/lib/apt/lists/*
COPY gateway.cfg /etc/haproxy/haproxy.cfg
USER 65532:65532
ENTRYPOINT ["haproxy", "-W", "-db", "-f", "/etc/haproxy/haproxy.cfg"]

FROM ${BASE} AS bridge
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/*
COPY glovebox-bridge /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-bridge"]
