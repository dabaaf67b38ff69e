# Lets glovebox-http connect to this host and beyond, for PostgreSQL and for Judge0's callbacks.

services:
  http:
    networks: [http, http-edge]
