ARG BASE=debian:trixie-slim
FROM ${BASE}
# The CLI is here for `glovebox images` and `glovebox audit`.
COPY glovebox glovebox-executor /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["glovebox-executor"]
