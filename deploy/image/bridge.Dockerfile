ARG BASE=debian:trixie-slim
FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/*
COPY glovebox-bridge /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-bridge"]
