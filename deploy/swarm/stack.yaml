# Glovebox on Docker Swarm: an executor on each worker labelled glovebox=executor, and a reviewer
# on each node labelled glovebox=reviewer. docs/deployment.md has the commands and the variables.
version: "3.8"

x-service: &service
  read_only: true
  cap_drop: [ALL]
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

services:
  executor:
    <<: *service
    image: ${GLOVEBOX_IMAGE_PREFIX:-glovebox-service}/executor:${GLOVEBOX_IMAGE_TAG:-latest}
    user: "65532:${GLOVEBOX_DOCKER_GROUP:?the id of the group that owns the workers' Docker socket}"
    environment:
      GLOVEBOX_EXECUTOR__ENGINE__INSTANCE: "swarm-{{.Service.Name}}"
      GLOVEBOX_EXECUTOR__SERVER__DRAIN_DELAY: 2s
      GLOVEBOX_EXECUTOR__SERVER__LISTEN: 0.0.0.0:50051
      GLOVEBOX_EXECUTOR__SERVER__TLS__CA: /run/secrets/ca
      GLOVEBOX_EXECUTOR__SERVER__TLS__CERT: /run/secrets/executor-cert
      GLOVEBOX_EXECUTOR__SERVER__TLS__KEY: /run/secrets/executor-key
      GLOVEBOX_EXECUTOR__SESSIONS__EXECUTOR_ADDRESS: "{{.Node.Hostname}}:50051"
      GLOVEBOX_EXECUTOR__TELEMETRY__LISTEN: 0.0.0.0:9090
      GLOVEBOX_EXECUTOR__TELEMETRY__LOG_FORMAT: json
    secrets:
      - ca
      - executor-cert
      - { source: executor-key, uid: "65532", mode: 0400 }
    volumes:
      - ${GLOVEBOX_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    # Host mode, so that a client can spread calls and reach a session's owner.
    ports:
      - { target: 50051, published: 50051, mode: host }
    networks: [executor]
    deploy:
      mode: global
      endpoint_mode: dnsrr
      placement:
        constraints:
          - node.labels.glovebox == executor
          # A manager's socket controls the whole swarm.
          - node.role == ${GLOVEBOX_EXECUTOR_ROLE:-worker}
      update_config: { parallelism: 1, order: stop-first, failure_action: rollback }

  reviewer:
    <<: *service
    image: ${GLOVEBOX_IMAGE_PREFIX:-glovebox-service}/reviewer:${GLOVEBOX_IMAGE_TAG:-latest}
    environment:
      GLOVEBOX_REVIEWER__SERVER__DRAIN_DELAY: 2s
      GLOVEBOX_REVIEWER__SERVER__LISTEN: 0.0.0.0:50052
      GLOVEBOX_REVIEWER__SERVER__TLS__CA: /run/secrets/ca
      GLOVEBOX_REVIEWER__SERVER__TLS__CERT: /run/secrets/reviewer-cert
      GLOVEBOX_REVIEWER__SERVER__TLS__KEY: /run/secrets/reviewer-key
      GLOVEBOX_REVIEWER__TELEMETRY__LISTEN: 0.0.0.0:9090
      GLOVEBOX_REVIEWER__TELEMETRY__LOG_FORMAT: json
    secrets:
      - ca
      - reviewer-cert
      - { source: reviewer-key, uid: "65532", mode: 0400 }
    ports:
      - { target: 50052, published: 50052, mode: host }
    networks: [reviewer]
    deploy:
      mode: global
      endpoint_mode: dnsrr
      placement:
        constraints:
          - node.labels.${GLOVEBOX_REVIEWER_LABEL:-glovebox} == reviewer
      update_config: { parallelism: 1, order: stop-first, failure_action: rollback }

# Attachable, so that Prometheus and clients in other stacks can join.
networks:
  executor: { driver: overlay, attachable: true }
  reviewer: { driver: overlay, attachable: true }

# A secret cannot change, so renewed certificates need a new GLOVEBOX_CERTS_VERSION.
secrets:
  ca:
    name: glovebox-ca-${GLOVEBOX_CERTS_VERSION:-1}
    file: ${GLOVEBOX_CERTS:?the absolute path of a directory made by glovebox certs}/ca.pem
  executor-cert:
    name: glovebox-executor-cert-${GLOVEBOX_CERTS_VERSION:-1}
    file: ${GLOVEBOX_CERTS}/executor.pem
  executor-key:
    name: glovebox-executor-key-${GLOVEBOX_CERTS_VERSION:-1}
    file: ${GLOVEBOX_CERTS}/executor.key
  reviewer-cert:
    name: glovebox-reviewer-cert-${GLOVEBOX_CERTS_VERSION:-1}
    file: ${GLOVEBOX_CERTS}/reviewer.pem
  reviewer-key:
    name: glovebox-reviewer-key-${GLOVEBOX_CERTS_VERSION:-1}
    file: ${GLOVEBOX_CERTS}/reviewer.key
