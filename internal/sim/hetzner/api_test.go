package hetzner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/hetzner"
)

func TestTokensReachOnlyTheirProject(t *testing.T) {
	w := newWorld(t)
	network := w.network("net")
	require.Empty(t, must(w.client("other").Network.All(w.ctx)))
	require.Equal(t, "not_found", deleteCode(w.client("other").Network.Delete(w.ctx, network)))
	require.Len(t, must(w.client("reader").Network.All(w.ctx)), 1)
	require.Equal(t, "token_readonly", deleteCode(w.client("reader").Network.Delete(w.ctx, network)))

	w.api.AddToken("main", hetzner.Token{Secret: "new"})
	w.api.RevokeToken("main")
	require.Equal(t, "unauthorized", code(w.Network.GetByID(w.ctx, network.ID)))
	require.Equal(t, network.ID, must(w.api.FindNetwork("new", "net")))
	require.Equal(t, network.ID, must(w.api.FindNetwork("new", fmt.Sprint(network.ID))))
	for token, want := range map[string]string{"main": "unauthorized", "other": "not_found"} {
		_, err := w.api.FindNetwork(token, "net")
		require.ErrorContains(t, err, want)
	}
}

func TestRateLimitIsSharedWithinAProject(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) { c.Speed, c.Projects[0].RateLimit = 1, 2 })
	_, response, err := w.Location.GetByID(w.ctx, 1)
	require.NoError(t, err)
	require.Equal(t, 2, response.Meta.Ratelimit.Limit)
	require.Equal(t, 1, response.Meta.Ratelimit.Remaining)
	require.WithinDuration(t, time.Now().Add(30*time.Minute), response.Meta.Ratelimit.Reset, time.Minute)
	require.Equal(t, accepted, code(w.client("reader").Location.GetByID(w.ctx, 1)))
	require.Equal(t, "rate_limit_exceeded", code(w.Location.GetByID(w.ctx, 1)))
	require.Equal(t, accepted, code(w.client("other").Location.GetByID(w.ctx, 1)))
}

func TestRateLimitRefillsAtSpeed(t *testing.T) {
	w := newWorld(t, func(c *hetzner.Config) { c.Speed, c.Projects[0].RateLimit = 36_000, 1 })
	got(w.Location.GetByID(w.ctx, 1))
	time.Sleep(101 * time.Millisecond)
	require.Equal(t, accepted, code(w.Location.GetByID(w.ctx, 1)))
}

func TestListsComeInPages(t *testing.T) {
	w := newWorld(t)
	for i := range 53 {
		w.network(fmt.Sprintf("net-%02d", i))
	}
	require.Len(t, got(w.Network.List(w.ctx, hcloud.NetworkListOpts{})), 25)
	require.Len(t, got(w.Network.List(w.ctx, hcloud.NetworkListOpts{PerPage: 100})), 50)
	all := must(w.Network.AllWithOpts(w.ctx, hcloud.NetworkListOpts{Sort: []string{"name:desc"}}))
	require.Len(t, all, 53)
	require.Equal(t, "net-52", all[0].Name)
}

func TestLabelSelectors(t *testing.T) {
	w := newWorld(t)
	w.group("bare", nil)
	w.group("prod", map[string]string{"example.com/env": "prod", "tier": "web"})
	test := w.group("test", map[string]string{"tier": "web"})
	got(w.PlacementGroup.Update(w.ctx, test, hcloud.PlacementGroupUpdateOpts{Labels: map[string]string{"example.com/env": "test"}}))
	for selector, want := range map[string]string{
		"example.com/env=prod":                "prod",
		"example.com/env==test":               "test",
		"example.com/env!=prod":               "bare test",
		"tier":                                "prod",
		"!example.com/env":                    "bare",
		"example.com/env in (prod,test)":      "prod test",
		"example.com/env notin (test),!other": "bare prod",
	} {
		var names []string
		for _, group := range must(w.PlacementGroup.AllWithOpts(w.ctx, hcloud.PlacementGroupListOpts{LabelSelector: selector})) {
			names = append(names, group.Name)
		}
		require.Equal(t, want, strings.Join(names, " "), selector)
	}
}

func TestActionBatchDropsAllButTheFirst25(t *testing.T) {
	w := newWorld(t)
	network := w.network("net")
	var ids []int64
	for range 26 {
		ids = append(ids, got(w.Network.ChangeProtection(w.ctx, network, hcloud.NetworkChangeProtectionOpts{Delete: new(false)})).ID)
	}
	require.Len(t, got(w.Action.List(w.ctx, hcloud.ActionListOpts{ID: ids})), 25)
	require.Equal(t, hcloud.ActionStatusSuccess, got(w.Action.GetByID(w.ctx, ids[25])).Status)
	require.Empty(t, got(w.client("other").Action.List(w.ctx, hcloud.ActionListOpts{ID: ids})))
}

func TestOffers(t *testing.T) {
	w := newWorld(t)
	require.Len(t, must(w.Location.All(w.ctx)), 6)
	require.Equal(t, 25, got(w.LoadBalancerType.GetByName(w.ctx, "lb11")).MaxTargets)
	require.Nil(t, got(w.ServerType.GetByName(w.ctx, "cx22")))
	require.True(t, got(w.ServerType.GetByName(w.ctx, "cpx11")).Locations[0].IsDeprecated())
	image := got(w.Image.GetForArchitecture(w.ctx, "ubuntu-26.04", hcloud.ArchitectureARM))
	require.EqualValues(t, 387894171, image.ID)
	require.Equal(t, image, got(w.Image.GetByID(w.ctx, image.ID)))

	pricing := got(w.Pricing.Get(w.ctx))
	require.Len(t, pricing.ServerTypes, len(must(w.ServerType.All(w.ctx))))
	cx23 := slices.IndexFunc(pricing.ServerTypes, func(p hcloud.ServerTypePricing) bool { return p.ServerType.Name == "cx23" })
	require.Equal(t, "5.4900", pricing.ServerTypes[cx23].Pricings[0].Monthly.Net)
	require.Equal(t, "0.5000", pricing.PrimaryIPs[0].Pricings[0].Monthly.Net)
	require.Equal(t, "7.4900", pricing.LoadBalancerTypes[0].Pricings[0].Monthly.Net)
}

func TestManagedCertificate(t *testing.T) {
	w := newWorld(t)
	result := got(w.Certificate.CreateCertificate(w.ctx, hcloud.CertificateCreateOpts{Name: "site", Type: "managed", DomainNames: []string{"example.com"}}))
	require.Len(t, must(w.Certificate.All(w.ctx)), 1)
	require.Equal(t, accepted, deleteCode(w.Certificate.Delete(w.ctx, result.Certificate)))
	require.Empty(t, w.api.Inventory("main"))
}

func TestBadRequestsChangeNothing(t *testing.T) {
	w := newWorld(t)
	w.key("key")
	w.server("taken")
	network := w.network("net")
	before := w.api.Inventory("main")
	// Of two equal keys the later one counts.
	server := func(fields string) string {
		return `{"name":"web","server_type":"cx23","image":"debian-13","location":"fsn1",` + fields + `}`
	}
	rule := func(fields string) string {
		return `{"name":"wall","rules":[{"direction":"in","protocol":"tcp","port":"22","source_ips":["0.0.0.0/0"],` + fields + `}]}`
	}
	service := func(fields string) string {
		return `{"name":"lb","load_balancer_type":"lb11","location":"fsn1","services":[{"protocol":"tcp","listen_port":1,"destination_port":1,` +
			`"proxyprotocol":false,"health_check":{"protocol":"tcp","port":1,"interval":3,"timeout":1,"retries":1,` + fields + `}}]}`
	}
	for _, tc := range []struct{ request, body, want string }{
		{"GET /datacenters", "", "^unsupported_error"},
		{"DELETE /floating_ips/1", "", "^unsupported_error"},
		{"GET /servers?colour=red", "", "^invalid_input.*colour"},
		{"GET /servers?status=asleep", "", "^invalid_input.*status"},
		{"GET /servers?page=0", "", "^invalid_input.*page"},
		{"GET /servers?sort=size", "", "^invalid_input.*sort"},
		{"GET /servers?label_selector=a%3D%3D%3Db", "", "^invalid_input.*label_selector"},
		{"GET /actions", "", "^invalid_input.*id"},
		{fmt.Sprintf("DELETE /networks/%d?force=true", network.ID), "", "^invalid_input.*force"},
		{"POST /servers", `{"name":`, "^json_error"},
		{"POST /servers", server(`"datacenter":"fsn1-dc14"`), "^invalid_input.*datacenter"},
		{"POST /servers", server(`"name":"taken"`), "^uniqueness_error"},
		{"POST /servers", server(`"name":"web_1"`), "^invalid_input.*host name"},
		{"POST /servers", server(`"labels":{"a":"b c"}`), "^invalid_input.*labels"},
		{"POST /servers", server(`"labels":{"hetzner.cloud/a":""}`), "^invalid_input.*reserved"},
		{"POST /servers", server(`"server_type":"cx22"`), "^invalid_input.*unknown server_type"},
		{"POST /servers", server(`"server_type":"cpx11"`), "^invalid_input.*unsupported location"},
		{"POST /servers", server(`"location":"mars"`), "^invalid_input.*unknown location"},
		{"POST /servers", server(`"image":387894171`), "^invalid_input.*unknown image"},
		{"POST /servers", server(`"user_data":"` + strings.Repeat("x", 32<<10+1) + `"`), "^invalid_input.*user_data"},
		{"POST /servers", server(`"public_net":{"enable_ipv4":false,"enable_ipv6":false}`), "^invalid_input.*public_net"},
		{"POST /servers", server(`"ssh_keys":[0]`), "^not_found"},
		{"POST /servers", server(`"firewalls":[{"firewall":1}]`), "^not_found"},
		{"POST /servers", server(fmt.Sprintf(`"server_type":"cpx11","location":"ash","networks":[%d]`, network.ID)), "^no_subnet_available"},
		{"POST /networks", `{"name":"public","ip_range":"192.0.2.0/24"}`, "^invalid_input.*ip_range"},
		{"POST /networks", `{"name":"small","ip_range":"10.0.0.0/25"}`, "^invalid_input.*ip_range"},
		{"POST /firewalls", rule(`"source_ips":["10.0.0.1/8"]`), "^invalid_input.*host bits"},
		{"POST /firewalls", rule(`"port":"23-22"`), "^invalid_input.*port"},
		{"POST /firewalls", rule(`"protocol":"icmp"`), "^invalid_input.*port"},
		{"POST /ssh_keys", `{"name":"again","public_key":"` + publicKey() + `"}`, "^uniqueness_error.*public_key"},
		{"POST /ssh_keys", `{"name":"junk","public_key":"junk"}`, "^invalid_input.*public_key"},
		{"POST /load_balancers", service(`"interval":2`), "^invalid_input.*interval"},
		{"POST /load_balancers", service(`"protocol":"http"`), "^invalid_input.*health_check.http"},
		{"POST /volumes", `{"name":"tiny","size":9,"location":"fsn1"}`, "^invalid_input.*size"},
	} {
		method, path, _ := strings.Cut(tc.request, " ")
		require.Regexp(t, tc.want, w.send(method, path, tc.body), "%s %.200s", tc.request, tc.body)
	}
	require.Equal(t, before, w.api.Inventory("main"))
}
