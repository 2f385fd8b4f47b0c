#!/usr/bin/sh
# kube-proxy would resize the connection table, which is the whole machine's. A limit of zero leaves it alone.
set -eu
sed 's/maxPerCore: .*/maxPerCore: 0/' /var/lib/kube-proxy/config.conf >/config.conf
grep 'maxPerCore: 0' /config.conf
exec /usr/libexec/kube-proxy "$@" --config=/config.conf
