#!/bin/sh
# Creates the default namespace, which keeps finished operations for 90 days. Safe to repeat.
set -eu

# The server's port opens a little before it answers.
for _ in $(seq 60); do
	if temporal operator namespace describe --namespace default >/dev/null 2>&1 ||
		temporal operator namespace create --namespace default --retention 2160h; then
		exit 0
	fi
	sleep 1
done
echo "Temporal at $TEMPORAL_ADDRESS did not create the namespace; see: docker compose logs temporal" >&2
exit 1
