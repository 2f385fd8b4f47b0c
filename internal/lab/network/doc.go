// Package network wires the lab. The calling process's network namespace plays the
// internet, and each private network is a router in a namespace of its own. As at
// Hetzner, a server has single addresses and reaches everything through a gateway.
package network
