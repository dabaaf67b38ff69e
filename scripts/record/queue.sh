# shellcheck shell=bash disable=SC2154
# Part of scripts/record-release: a bridge's queue, with a job in each state. Each job has a host of
# its own, named after its state, and all are for one pull request.

commit() {
  git -C pull add --all
  GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z \
    git -C pull -c user.name=Test -c user.email=test@example.invalid commit --quiet --allow-empty --message Change
  git -C pull rev-parse HEAD
}

export GIT_CONFIG_GLOBAL=/dev/null
unset "${!GIT_AUTHOR_@}" "${!GIT_COMMITTER_@}"
git init --quiet --initial-branch main pull
base=$(commit)
git -C pull checkout --quiet -b change
cp input/project/ping.php pull/
head=$(commit)
git -C pull bundle create --quiet ../recorded/pull-request.bundle main change

python3 "$root/scripts/record/unhelpful_host.py" >host.log &
await . host.log
cat >queue.toml <<END
state_dir = "state"
server.listen = "127.0.0.1:0"
limits = { workers = 1, retry_delay = "10m" }
reviewer = { address = "localhost:$(head -1 host.log)", ca = "$certs/ca.pem", cert = "$certs/client.pem", key = "$certs/client.key" }
END
for state in failed limited stopped interrupted waiting redelivered; do
  echo "hosts.$state = { kind = 'github', url = 'http://127.0.0.1:$(head -1 host.log)/$state'," \
    "token_file = 'input/test-only-secret', webhook_secret_file = 'input/test-only-secret' }"
done >>queue.toml

# deliver HOST COMMIT
deliver() {
  local body signature
  body='{"action": "synchronize", "number": 1, "repository": {"full_name": "team/app"},
    "pull_request": {"state": "open", "base": {"ref": "main", "sha": "'$base'"},
      "head": {"ref": "change", "sha": "'$2'"}}}'
  signature=$(printf %s "$body" | openssl dgst -sha256 -r -hmac "$(<input/test-only-secret)")
  curl --silent --show-error --fail --noproxy '*' --data "$body" --header 'x-github-event: pull_request' \
    --header "x-hub-signature-256: sha256=${signature%% *}" "http://$address/hooks/$1"
}

# The one worker takes these in turn. The host answers the first two, and keeps it waiting for the rest.
start glovebox-bridge queue.toml
for state in failed limited stopped; do
  deliver $state "$head"
  await "^/$state/" host.log
done
end TERM "$pid"
start glovebox-bridge queue.toml
deliver interrupted "$head"
await ^/interrupted/ host.log
deliver waiting "$head"
deliver redelivered "$base"
deliver redelivered "$head"
end KILL "$pid"
cp state/queue.sqlite3 recorded/
