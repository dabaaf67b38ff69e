ARG BASE=debian:trixie-slim
FROM ${BASE}
# For Judge0's callbacks to https URLs.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY glovebox-http /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-http"]
