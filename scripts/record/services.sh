# shellcheck shell=bash disable=SC2154
# Part of scripts/record-release: certificates, a clearance, and both services' audit trails.

certs=recorded/test-only-certs
glovebox certs init --dir $certs --host sandbox.example.invalid
for name in agent slow leaver; do
  glovebox certs issue --dir $certs $name
done
glovebox certs renew --dir $certs client
glovebox certs revoke --dir $certs leaver
openssl genrsa -traditional -out $certs/app.key 2048

# as CALLER COMMAND...
as() {
  GLOVEBOX_CA=$certs/ca.pem GLOVEBOX_CERT=$certs/$1.pem GLOVEBOX_KEY=$certs/$1.key "${@:2}"
}

# call CALLER METHOD JSON. grpcurl keeps today's date, by which the service's certificate has expired.
call() {
  grpcurl -insecure -cert "$certs/$1.pem" -key "$certs/$1.key" -d "$3" "$address" "glovebox.v1.$2"
}

# What both services refuse, or only count.
be_refused() {
  exits 67 call client "$1" '{}'
  call slow "$2" '{}' >/dev/null
  call slow "$2" '{}' >/dev/null
  exits 72 call slow "$2" '{}'
  echo 'not TLS' >"/dev/tcp/localhost/${address#*:}"
}

start glovebox-review input/reviewer.toml
export GLOVEBOX_REVIEWER=$address
as client exits 1 glovebox review input/project
call agent ReviewService/Review "{\"program\": $(<input/program.json), \"labels\": {\"user\": \"é\"}}" |
  sed -n 's/^  "clearance": "\(.*\)".*/\1/p' | base64 --decode >recorded/clearance
be_refused ReviewService/Review ReviewService/ListRules
for _ in {1..8}; do
  as client glovebox review input/double.sh >/dev/null
done
end TERM "$pid"
unset GLOVEBOX_REVIEWER

export GLOVEBOX_EXECUTOR__ENGINE__INSTANCE=record-$$
GLOVEBOX_EXECUTOR__ENGINE__HOST=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
export GLOVEBOX_EXECUTOR__ENGINE__HOST
start glovebox-executor input/executor.toml
export GLOVEBOX_EXECUTOR=$address
program=$(sed "1a \"clearance\": \"$(base64 --wrap=0 recorded/clearance)\"," input/program.json)
call agent ExecutorService/Execute "{\"program\": $program, \"labels\": {\"user\": \"é\"}, \"reuse_key\": \"key\"}" >/dev/null
as agent exits 125 glovebox run input/constant.sh
as client glovebox run input/double.sh -- argument <input/cases/1.in
as client glovebox run -l joined -c :
as client exits 1 glovebox run -l joined -c : --compile-arg=absent
as client exits 139 glovebox run -l bash -c 'kill -SEGV $$'
as client exits 124 glovebox run -l bash --wall-time 100ms -c 'sleep 600'
as client exits 124 glovebox run -l bash --cpu-time 100ms -c 'while :; do :; done'
as client exits 137 glovebox run -l bash --memory 32MiB -c 'tail /dev/zero'
as client exits 137 glovebox run -l bash --disk 1MiB -c 'cat /dev/zero >big'
as client exits 137 glovebox run -l bash --processes 2 -c 'sleep 600 & sleep 600 & wait'
as client exits 137 glovebox run -l bash --output-limit 10 -c yes
as client exits 1 glovebox test input/constant.sh input/cases --checker input/checker.sh
echo "exit 3" >broken.sh
as client exits 2 glovebox test input/constant.sh input/cases --checker broken.sh
be_refused ExecutorService/Execute ExecutorService/ListLanguages

trail=recorded/audit/executor
session=$(as client glovebox session create -l bash)
as client glovebox session put "$session" input/cases
as client glovebox session run "$session" -c 'echo text >made'
as client glovebox session get "$session" made -o back
as client glovebox session delete "$session"
call client ExecutorService/CreateSession '{"language": "bash", "idle_timeout": "1s"}'
await '"expired"' $trail
call client ExecutorService/Execute '{"program": {"language": "bash", "code": "echo up; sleep 600"}}' >held &
await stdout held
kill "$(pgrep --parent $! grpcurl)"
wait $! || true
await '"cancelled"' $trail
as client glovebox session create -l bash
end TERM "$pid"

# A crash with a session open, and the restart that notices.
start glovebox-executor input/executor.toml
GLOVEBOX_EXECUTOR=$address as client glovebox session create -l bash
end KILL "$pid"
start glovebox-executor input/executor.toml
end TERM "$pid"

grep --no-filename glovebox-checkpoint glovebox-executor.log glovebox-review.log >recorded/checkpoints.txt
glovebox audit show recorded/audit >recorded/audit-shown.jsonl
