ARG BASE=debian:trixie-slim
FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends haproxy \
    && rm -rf /var/lib/apt/lists/*
COPY gateway.cfg /etc/haproxy/haproxy.cfg
# The gRPC services ping every 30 s, so a quiet run is never this quiet.
ENV IDLE_TIMEOUT=5m
ENV PORT=50050
USER 65532:65532
ENTRYPOINT ["haproxy", "-W", "-db", "-f", "/etc/haproxy/haproxy.cfg"]
