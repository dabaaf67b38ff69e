http:
  enabled: true
  secret: tokens
  config: |
    [tokens.grader]
    file = "/etc/glovebox/secret/token"
