package main

import (
	"encoding/binary"
	"log"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// The numbers of RFC 1035.
const (
	headerSize    = 12
	typeA         = 1
	serverFailure = 2
	nameError     = 3
)

// dns answers for the addresses of Services, over UDP, and for CoreDNS's probes.
func dns([]string) error {
	cluster, err := kubernetesAPI()
	if err != nil {
		return err
	}
	conn, err := net.ListenPacket("udp", ":53")
	if err != nil {
		return err
	}
	for _, probe := range []string{":8080", ":8181"} {
		go func() { log.Fatal(answer(probe, "OK")) }()
	}
	query := make([]byte, 1500)
	for {
		size, client, err := conn.ReadFrom(query)
		if err != nil {
			return err
		}
		if name, end, ok := question(query[:size]); ok {
			address, code := resolve(cluster, name)
			_, _ = conn.WriteTo(reply(query[:end], address, code), client) // The client asks again.
		}
	}
}

// question reads the name that a query asks about, and where its question ends.
func question(query []byte) (name string, end int, ok bool) {
	at := headerSize
	for at < len(query) && query[at] != 0 {
		next := min(at+1+int(query[at]), len(query))
		name, at = name+string(query[at+1:next])+".", next
	}
	end = at + 5 // The empty label, the type and the class.
	return strings.ToLower(name), end, end <= len(query)
}

func resolve(cluster *api, name string) (netip.Addr, byte) {
	type service struct {
		Metadata struct{ Name, Namespace string }
		Spec     struct{ ClusterIP string }
	}
	list, err := get[struct{ Items []service }](cluster, "/services")
	if err != nil {
		log.Print(err)
		return netip.Addr{}, serverFailure
	}
	for _, s := range list.Items {
		address, err := netip.ParseAddr(s.Spec.ClusterIP)
		if err == nil && name == s.Metadata.Name+"."+s.Metadata.Namespace+".svc.cluster.local." {
			return address, 0
		}
	}
	return netip.Addr{}, nameError
}

// reply turns a query, cut off after its question, into the answer.
func reply(query []byte, address netip.Addr, code byte) []byte {
	message := slices.Clone(query)
	message[2] |= 0x84 // An answer, with authority.
	message[3] = code
	clear(message[6:headerSize])
	if !address.Is4() || binary.BigEndian.Uint16(query[len(query)-4:]) != typeA {
		return message
	}
	message[7] = 1
	// The question's name, type A, class IN, five seconds to live, four bytes.
	message = append(message, 0xc0, headerSize, 0, typeA, 0, 1, 0, 0, 0, 5, 0, 4)
	return append(message, address.AsSlice()...)
}
