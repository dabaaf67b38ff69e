# Glovebox on one machine. Start it with ./up, which makes the images, keys and variables.
#
# Each service is alone with its gateway on a network that has no route out and no host address.
# The gateway publishes the service's ports, and passes TCP to that service and nowhere else.

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Older engines would forward a lookup of any outside name, even from an internal network.
  dns: [127.0.0.1]
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

x-service: &service
  <<: *confined
  user: ${GLOVEBOX_USER:?start this with ./up}
  command: [--config, /etc/glovebox/config.toml]
  # Longer than server.drain_timeout, so that accepted calls end first.
  stop_grace_period: 340s
  healthcheck:
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/9090 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -qx ok <&3
    interval: 5s
    start_period: 60s

x-internal: &internal
  internal: true
  driver_opts:
    com.docker.network.bridge.inhibit_ipv4: "true"

services:
  executor:
    <<: *service
    image: ${GLOVEBOX_IMAGE_PREFIX}/executor
    group_add: ["${GLOVEBOX_DOCKER_GROUP}"]
    environment:
      GLOVEBOX_EXECUTOR__ENGINE__INSTANCE: compose-${COMPOSE_PROJECT_NAME}
    volumes:
      - ${GLOVEBOX_DIR}/executor:/etc/glovebox:ro
      - ${GLOVEBOX_DIR}/audit/executor:/var/lib/glovebox
      - ${GLOVEBOX_DOCKER_SOCKET}:/var/run/docker.sock
    networks: [executor]

  reviewer:
    <<: *service
    image: ${GLOVEBOX_IMAGE_PREFIX}/reviewer
    volumes:
      - ${GLOVEBOX_DIR}/reviewer:/etc/glovebox:ro
      - ${GLOVEBOX_DIR}/audit/reviewer:/var/lib/glovebox
    networks: [reviewer]

  executor-gateway:
    <<: *confined
    image: ${GLOVEBOX_IMAGE_PREFIX}/gateway
    environment: { BACKEND: executor }
    # Without this, the executor could name the gateway as its router.
    sysctls: { net.ipv4.ip_forward: 0 }
    ports:
      - ${GLOVEBOX_BIND}:${GLOVEBOX_EXECUTOR_PORT}:50050
      - 127.0.0.1:${GLOVEBOX_EXECUTOR_METRICS_PORT}:9090
    networks: [executor, executor-edge]
    depends_on: [executor]

  reviewer-gateway:
    <<: *confined
    image: ${GLOVEBOX_IMAGE_PREFIX}/gateway
    environment: { BACKEND: reviewer }
    sysctls: { net.ipv4.ip_forward: 0 }
    ports:
      - ${GLOVEBOX_BIND}:${GLOVEBOX_REVIEWER_PORT}:50050
      - 127.0.0.1:${GLOVEBOX_REVIEWER_METRICS_PORT}:9090
    networks: [reviewer, reviewer-edge]
    depends_on: [reviewer]

networks:
  executor: *internal
  reviewer: *internal
  executor-edge: {}
  reviewer-edge: {}
