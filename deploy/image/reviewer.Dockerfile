ARG BASE=debian:trixie-slim
FROM ${BASE}
COPY glovebox-review /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-review"]
