images: { prefix: registry.test/glovebox-service }
certificates:
  issuerRef: { name: ca }
executor: { namespace: sandboxes }
sandboxes: { prefix: glovebox }
bridge:
  enabled: true
  secret: tokens
  config: |
    [hosts.gitea]
    kind = "gitea"
    url = "https://localhost"
    webhook_secret_file = "/etc/glovebox/secret/token"
    token_file = "/etc/glovebox/secret/token"
