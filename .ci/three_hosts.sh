#!/usr/bin/env bash
# Runs jobs over ssh on three hosts, which are network namespaces with an sshd each.
# Takes a folder for its inputs. Needs root, and release builds with the feature `cluster`.
set -euo pipefail
work=$1
scratch=$(mktemp -d)
net=rdd$$
examples=$PWD/target/release/rdd-examples

clean_up() {
  for namespace in "$net"-{1,2,3,hub}; do
    ip netns pids "$namespace" 2>/dev/null | xargs --no-run-if-empty kill -9 || true
    ip netns delete "$namespace" 2>/dev/null || true
  done
  rm -rf "$scratch"
}
trap clean_up EXIT

# The launcher runs in a fourth namespace, which has the bridge.
make_hosts() {
  ssh-keygen -q -N '' -t ed25519 -f "$scratch/host_key"
  ssh-keygen -q -N '' -t ed25519 -f "$scratch/user_key"
  echo "10.0.0.* $(cat "$scratch/host_key.pub")" >"$scratch/known_hosts"
  mkdir -p /run/sshd
  ip netns add "$net-hub"
  ip -n "$net-hub" link add hub type bridge
  ip -n "$net-hub" address add 10.0.0.254/24 dev hub
  ip -n "$net-hub" link set hub up
  for host in 1 2 3; do
    ip netns add "$net-$host"
    ip -n "$net-hub" link add "to$host" type veth peer name wire netns "$net-$host"
    ip -n "$net-hub" link set "to$host" master hub up
    ip -n "$net-$host" address add "10.0.0.$host/24" dev wire
    ip -n "$net-$host" link set wire up
    ip -n "$net-$host" link set lo up
    ip netns exec "$net-$host" /usr/sbin/sshd -f /dev/null -h "$scratch/host_key" -o PidFile=none -o StrictModes=no \
      -o AuthorizedKeysFile="$scratch/user_key.pub" -o PasswordAuthentication=no -o UseDNS=no
    wait_until 10 ip netns exec "$net-hub" "${ssh[@]}" "10.0.0.$host" true
  done
}

ssh=(ssh -F /dev/null -o BatchMode=yes -i "$scratch/user_key" -o UserKnownHostsFile="$scratch/known_hosts")
launch=(ip netns exec "$net-hub" "$PWD/target/release/rdd-launch" --ssh "${ssh[*]}" --hosts '10.0.0.1,10.0.0.2,10.0.0.3' --)

# Takes seconds, and a command.
wait_until() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || { echo "not within $1 s: ${*:2}" >&2 && return 1; }
    sleep 0.1
  done
}

# The id of the example's process on a host.
process_on() {
  local id
  for id in $(ip netns pids "$net-$1"); do
    if [[ $(readlink "/proc/$id/exe") == "$examples" ]]; then echo "$id" && return; fi
  done
  return 1
}

has_joined() { local id && id=$(process_on "$1") && grep -qs rdd-cluster "/proc/$id"/task/*/comm; }
none_runs() { ! process_on 1 >/dev/null && ! process_on 2 >/dev/null && ! process_on 3 >/dev/null; }
survivors_say() { grep -q "^\[0\] error: .*$1" "$scratch/log" && grep -q "^\[1\] error: .*$1" "$scratch/log"; }

# Starts a job of many shuffles, as `$job`. A script's background jobs would ignore Ctrl-C.
start_long_job() {
  env --default-signal=INT "${launch[@]}" "$examples" pagerank --rounds 1000000000 2>"$scratch/log" &
  job=$!
  wait_until 30 has_joined 3
  sleep 0.5
}

make_hosts

echo '-- the dictionary, with its answer printed once'
found=$("${launch[@]}" "$examples" wordcount --lossy --top 3 /usr/share/dictd/gcide.dict.dz)
[[ $found == $'206537\t[1913\n204811\tWebster]\n185047\tof' ]]

echo "-- the yardstick's nine digests"
python3 benches/peers/run.py --candidate "${launch[*]@Q} ${examples@Q} yardstick" --peers duckdb --scale 0.02 --runs 1 \
  --data "$work/yardstick" --target "$work/peers" --require 'rss<=1G'

echo '-- one huge key, for a receiver that is stopped most of the time; each process checks its own peak'
for slow in 1 2 3; do
  "${launch[@]}" "$examples" stress huge-group &
  job=$!
  wait_until 30 has_joined "$slow"
  receiver=$(process_on "$slow")
  while kill -STOP "$receiver" 2>/dev/null; do
    sleep 0.4 && kill -CONT "$receiver" && sleep 0.2
  done
  wait "$job"
done

echo '-- kill -9'
start_long_job
kill -9 "$(process_on 3)"
wait_until 5 survivors_say 'process 2 at 10.0.0.3 is lost'
if wait "$job"; then exit 1; fi
wait_until 5 none_runs

echo '-- Ctrl-C'
start_long_job
kill -INT "$job"
if wait "$job"; then exit 1; fi
wait_until 5 none_runs

echo '-- a cut cable'
RDD_TIMEOUT=4 start_long_job
ip -n "$net-hub" link set to3 down
wait_until 8 survivors_say 'process 2 at 10.0.0.3 is lost: nothing has come from it for 4 s'
if wait "$job"; then exit 1; fi
wait_until 5 none_runs
