# Keeps glovebox-http from looking up outside names, which older engines allow even on an internal
# network. This is not in http.yaml, because http-egress.yaml could not take it back.

services:
  http:
    dns: [127.0.0.1]
