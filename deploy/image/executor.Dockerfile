ARG BASE=debian:trixie-slim
FROM ${BASE}
# The CLI is here for `glovebox images` and `glovebox audit`.
COPY glovebox glovebox-executor /usr/local/bin/
# Test data is kept here, on disk, also when the root file system is read-only.
VOLUME /var/tmp
USER 65532:65532
ENTRYPOINT ["glovebox-executor"]
