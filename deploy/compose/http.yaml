# Adds glovebox-http to compose.yaml. ./up uses it if GLOVEBOX_WITH_HTTP is set, together with
# either http-closed.yaml or http-egress.yaml.
#
# glovebox-http calls the executor's gateway, as any client does, so the executor's network gains
# no member. YAML anchors do not cross files, so the confinement is repeated from compose.yaml.

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

services:
  http:
    <<: *confined
    image: ${GLOVEBOX_IMAGE_PREFIX}/http
    user: ${GLOVEBOX_USER:?start this with ./up}
    command: [--config, /etc/glovebox/config.toml]
    # Longer than a run may take.
    stop_grace_period: 340s
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/9090 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -qx ok <&3
      interval: 5s
      start_period: 60s
    volumes:
      - ${GLOVEBOX_DIR}/http:/etc/glovebox:ro
      - ${GLOVEBOX_DIR}/store:/var/lib/glovebox
    # For SQLite's temporary files.
    tmpfs: ["/tmp:mode=1777"]
    networks: [http]
    depends_on: [executor-gateway]

  http-gateway:
    <<: *confined
    image: ${GLOVEBOX_IMAGE_PREFIX}/gateway
    # A request may wait five minutes for its turn, and then compile and run, all in silence.
    environment: { BACKEND: http, PORT: "2358", IDLE_TIMEOUT: 15m }
    dns: [127.0.0.1]
    sysctls: { net.ipv4.ip_forward: 0 }
    ports:
      - ${GLOVEBOX_HTTP_BIND}:${GLOVEBOX_HTTP_PORT}:2358
      - 127.0.0.1:${GLOVEBOX_HTTP_METRICS_PORT}:9090
    networks: [http, http-edge]
    depends_on: [http]

  executor-gateway:
    networks:
      http:
        # A name that is in the executor's certificate.
        aliases: [executor.glovebox.internal]

networks:
  http:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
  http-edge: {}
