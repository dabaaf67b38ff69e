images:
  # Where you pushed what deploy/image/build made. Required: no image is published.
  prefix: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []
  # Must hold both dockerd and the docker command.
  engine: docker:29-dind

certificates:
  # A cert-manager issuer that signs with your own CA. A ClusterIssuer keeps the CA's key out of
  # the executors' namespace.
  issuerRef:
    name: ""
    kind: ClusterIssuer
    group: cert-manager.io
  duration: 168h
  renewBefore: 96h
  clusterDomain: cluster.local

# Who may connect, as NetworkPolicy peers. An empty list admits nobody.
network:
  clients:
    - namespaceSelector:
        matchLabels: { glovebox.dev/client: "true" }
  monitoring:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  dns:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: kube-system }

# The executor, the reviewer, the bridge and http each take these keys:
#   config       its TOML configuration; the chart sets the ports, certificates and log format
#   files        further files by name, such as policy.toml, put in /etc/glovebox/config
#   secret       a Secret of yours, such as signing keys or tokens, put in /etc/glovebox/secret
#   stateVolume  the source of the volume at /var/lib/glovebox, for audit.dir. Each pod has its own
#                directory in it. Default: an emptyDir, which goes with the pod.
#   egress       NetworkPolicy egress rules, such as one for an OTLP collector
#   hosts        further names for its certificate, such as a load balancer's
# The bridge and http take neither stateVolume nor hosts.

executor:
  enabled: true
  # Its pods are privileged, so they need a namespace that allows it. Default: the release's.
  namespace: ""
  # pod: a Deployment with an engine in each pod. node: a DaemonSet on each node's own engine.
  engine: pod
  node:
    socket: /var/run/docker.sock
    socketGroup: 999
  # Such as kata, under which the privileged engine is not privileged on the node.
  runtimeClassName: ""
  nodeSelector: { glovebox.dev/pool: executor }
  tolerations:
    - { key: glovebox.dev/pool, value: executor, effect: NoSchedule }
  replicas: 3
  autoscaling:
    # Needs an adapter that serves glovebox_queue_depth as a custom metric of pods.
    enabled: true
    minReplicas: 2
    maxReplicas: 10
    queueDepth: "2"
  # These two are what bounds the sandboxes. Kubernetes may neither limit nor count them: see
  # engineResources. Each run may use one core unless it asks for more.
  slots: 8
  # What the memory limits of runs and sessions may add up to. Keep it below engineResources.
  sandboxMemory: 6GiB
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  # The chart cannot make these limits hold for the sandboxes. On cgroup v2 a privileged engine puts
  # its containers outside the pod's cgroup, unless runtimeClassName gives the pod a kernel of its
  # own. The requests only keep room for them on the node. With `engine: node`, nothing does.
  engineResources:
    requests: { cpu: "3", memory: 8Gi }
    limits: { memory: 8Gi }
  config: ""
  files: {}
  secret: ""
  stateVolume: {}
  # The engine pulls the sandbox images, so allow their registry here.
  egress: []

sandboxes:
  # The registry path of the sandbox images: PREFIX/python and so on. Required.
  prefix: ""
  # Only these are built, pushed and pulled. Python through glovebox-http needs python-full.
  languages: [python, bash]
  # A kubernetes.io/dockerconfigjson Secret that can pull from there, if one is needed. The nightly
  # build pulls the base image with it too, so add a login for Docker Hub if that limits you.
  pullSecret: ""
  pullIntervalSeconds: 3600
  update:
    enabled: true
    schedule: "17 3 * * *"
    # One that can push. Only the CronJob gets it.
    pushSecret: ""
    nodeSelector: {}
    tolerations: []
    # The job needs the registry, the base image's registry and the package mirrors.
    egress:
      - ports: [{ port: 443 }, { port: 80 }]

reviewer:
  enabled: true
  replicas: 2
  resources:
    requests: { cpu: "1", memory: 1Gi }
    limits: { cpu: "2", memory: 6Gi }
  config: ""
  files: {}
  secret: ""
  stateVolume: {}
  egress: []

bridge:
  enabled: false
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  # Needs at least one [hosts.NAME] table.
  config: ""
  files: {}
  secret: ""
  # For its queue and its mirrors of the repositories.
  storage: { size: 20Gi, className: "" }
  # Who may deliver webhooks, such as your ingress controller.
  webhookPeers: []
  # Allow your code host here.
  egress: []

# glovebox-http, which serves the APIs of Judge0, Piston and SandboxFusion.
http:
  enabled: false
  # More than one needs `postgres`.
  replicas: 1
  # Each token's requests in progress may hold limits.request_memory, which is 1 GiB by default.
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 4Gi }
  # Needs at least one [tokens.NAME] table, or [anonymous]. The chart sets [executor], and where the
  # store is. Set limits.concurrency to the executors' slots in all, divided by `replicas`.
  config: ""
  files: {}
  secret: ""
  postgres:
    # A file of `secret` that holds the database's URL, such as /etc/glovebox/secret/postgres-url.
    urlFile: ""
    # A file of `files` or `secret` that holds the database's CA. Without it, TLS is not used.
    caFile: ""
  # For the SQLite store, which is used unless postgres.urlFile is set.
  storage: { size: 20Gi, className: "" }
  # Who may send requests, such as your ingress controller. An empty list admits nobody.
  peers: []
  # Allow PostgreSQL and the hosts of judge0.callback_hosts here.
  egress: []
