package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"net/netip"
	"os/exec"
	"strings"

	"github.com/florianl/go-nfqueue/v2"
	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/lab/tool"
	"github.com/slipway/slipway/internal/sim/hetzner"
)

// queueNewFlows hands the first packet of every flow on a server's public cable to queue 0.
const queueNewFlows = `*filter
-A INPUT -i ` + publicPort + `+ -m conntrack --ctstate NEW -j NFQUEUE
-A OUTPUT -o ` + publicPort + `+ -m conntrack --ctstate NEW -j NFQUEUE
-A FORWARD -m conntrack --ctstate NEW -j NFQUEUE
COMMIT
`

var protocols = map[byte]string{
	unix.IPPROTO_TCP: "tcp", unix.IPPROTO_UDP: "udp", unix.IPPROTO_ICMP: "icmp", unix.IPPROTO_ESP: "esp", unix.IPPROTO_GRE: "gre",
}

// Filter makes the kernel ask admits about each new flow to or from a public interface, for the rest of the process's life.
func Filter(admits func(hetzner.Packet) bool) error {
	// Enough for the longest IPv4 header and the ports.
	queue, err := nfqueue.Open(&nfqueue.Config{MaxPacketLen: 64, Copymode: nfqueue.NfQnlCopyPacket})
	if err != nil {
		return fmt.Errorf("open the firewall's queue: %w", err)
	}
	complain := func(err error) int {
		log.Printf("firewall: %v", err)
		return 0
	}
	judge := func(queued nfqueue.Attribute) int {
		verdict := nfqueue.NfDrop
		if admits(parsePacket(*queued.Payload)) {
			verdict = nfqueue.NfAccept
		}
		if err := queue.SetVerdict(*queued.PacketID, verdict); err != nil {
			return complain(err)
		}
		return 0
	}
	if err := queue.RegisterWithErrorFunc(context.Background(), judge, complain); err != nil {
		return fmt.Errorf("read the firewall's queue: %w", err)
	}
	restore := exec.Command("iptables-restore")
	restore.Stdin = strings.NewReader(queueNewFlows)
	return tool.Run(restore)
}

// parsePacket reads an IPv4 packet whose headers the kernel's connection tracking has checked.
func parsePacket(data []byte) hetzner.Packet {
	packet := hetzner.Packet{
		Protocol:    protocols[data[9]],
		Source:      netip.AddrFrom4([4]byte(data[12:])),
		Destination: netip.AddrFrom4([4]byte(data[16:])),
	}
	if packet.Protocol == "tcp" || packet.Protocol == "udp" {
		headerSize := int(data[0]&0x0f) * 4
		packet.Port = binary.BigEndian.Uint16(data[headerSize+2:])
	}
	return packet
}
