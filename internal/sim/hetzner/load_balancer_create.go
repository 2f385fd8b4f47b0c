package hetzner

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/internal/sim/balancer"
)

type loadBalancerRequest struct {
	schema.LoadBalancerCreateRequest
	Services []service       `json:"services"`
	Targets  []targetRequest `json:"targets"`
}

type targetRequest struct {
	serverSetWire
	UsePrivateIP bool `json:"use_private_ip"`
}

// service is a TCP service, the same in requests and answers.
type service struct {
	Protocol        string      `json:"protocol"`
	ListenPort      uint16      `json:"listen_port"`
	DestinationPort uint16      `json:"destination_port"`
	ProxyProtocol   *bool       `json:"proxyprotocol"`
	HealthCheck     healthCheck `json:"health_check"`
}

type healthCheck struct {
	Protocol string     `json:"protocol"`
	Port     uint16     `json:"port"`
	Interval int        `json:"interval"`
	Timeout  int        `json:"timeout"`
	Retries  int        `json:"retries"`
	HTTP     *httpCheck `json:"http,omitempty"`
}

type httpCheck struct {
	Domain      string   `json:"domain"`
	Path        string   `json:"path"`
	Response    string   `json:"response"`
	StatusCodes []string `json:"status_codes,omitempty"`
	TLS         bool     `json:"tls"`
}

func (s service) dataPath() balancer.Service {
	check := s.HealthCheck
	return balancer.Service{ListenPort: s.ListenPort, DestinationPort: s.DestinationPort, Check: balancer.Check{
		Port: check.Port, Retries: check.Retries, HTTP: (*balancer.HTTPCheck)(check.HTTP),
		Interval: time.Duration(check.Interval) * time.Second, Timeout: time.Duration(check.Timeout) * time.Second,
	}}
}

// loadBalancerOrder is a load balancer in the making. Nothing changes until every step has passed.
type loadBalancerOrder struct {
	*call
	request loadBalancerRequest
	lb      *loadBalancer
}

func createLoadBalancer(c *call, request loadBalancerRequest) (reply, error) {
	lb := &loadBalancer{public: valueOr(request.PublicInterface, true), services: []service{}}
	o := &loadBalancerOrder{call: c, request: request, lb: lb}
	if err := inOrder(o.checkModelled, o.chooseHardware, o.addServices, o.claimName, o.claimAddresses, o.addTargets); err != nil {
		return reply{}, err
	}
	c.add(lb)
	create := c.start(job{
		command: "create_load_balancer", subject: lb, wait: c.api.waits.LoadBalancerCreate,
		during: lb.runner(), succeeded: func() { lb.built = true },
	})
	return created(envelope{"load_balancer": lb.wire(), "action": create.wire()})
}

func (o *loadBalancerOrder) checkModelled() error {
	r := o.request
	switch {
	case r.PublicNet != nil:
		return notSimulated("existing primary IPs given to a load balancer")
	case r.Algorithm != nil && r.Algorithm.Type != "round_robin":
		return notSimulated("algorithms other than round_robin")
	case slices.ContainsFunc(r.Services, func(s service) bool { return s.Protocol != "tcp" || valueOr(s.ProxyProtocol, false) }):
		return notSimulated("services other than tcp without the PROXY protocol")
	}
	return nil
}

func (o *loadBalancerOrder) chooseHardware() error {
	r := o.request
	o.lb.lbType = loadBalancerTypeShelf.order(o.call, r.LoadBalancerType)
	switch {
	case (r.Location == nil) == (r.NetworkZone == nil):
		o.require(false, "location", "give either a location or a network_zone")
	case r.Location != nil:
		o.lb.location = locationShelf.order(o.call, reference(*r.Location))
	default:
		o.lb.location = o.locationIn(*r.NetworkZone)
	}
	return o.invalid()
}

func (o *loadBalancerOrder) addServices() error {
	if len(o.request.Services) > o.lb.lbType.MaxServices {
		return limitExceeded("service")
	}
	for _, s := range o.request.Services {
		if slices.ContainsFunc(o.lb.services, func(other service) bool { return other.ListenPort == s.ListenPort }) {
			return refuse("source_port_already_used", "port %d is used by two services", s.ListenPort)
		}
		o.require(s.ListenPort > 0, "listen_port", "is required")
		o.require(s.DestinationPort > 0, "destination_port", "is required")
		o.require(s.ProxyProtocol != nil, "proxyprotocol", "is required")
		o.requireHealthCheck(s.HealthCheck)
		o.lb.services = append(o.lb.services, s)
	}
	return o.invalid()
}

var statusPattern = regexp.MustCompile(`^[0-9?*]{1,3}$`)

func (c *call) requireHealthCheck(check healthCheck) {
	c.requireOneOf("health_check.protocol", check.Protocol, "tcp", "http")
	c.require(check.Port > 0, "health_check.port", "is required")
	c.require(check.Interval >= 3 && check.Interval <= 60, "health_check.interval", "must be 3 to 60")
	c.require(check.Timeout >= 1 && check.Timeout <= 60, "health_check.timeout", "must be 1 to 60")
	c.require(check.Retries >= 1 && check.Retries <= 5, "health_check.retries", "must be 1 to 5")
	c.require((check.Protocol == "http") == (check.HTTP != nil), "health_check.http", "goes with protocol http, and only with it")
	if get := check.HTTP; get != nil {
		c.require(strings.HasPrefix(get.Path, "/") && len(get.Path) <= 256, "health_check.http.path", "must start with / and be at most 256 characters")
		c.require(len(get.Domain) <= 128, "health_check.http.domain", "must be at most 128 characters")
		c.require(len(get.Response) <= 256, "health_check.http.response", "must be at most 256 characters")
		wellFormed := len(keep(get.StatusCodes, statusPattern.MatchString)) == len(get.StatusCodes)
		c.require(wellFormed && len(get.StatusCodes) <= 20, "health_check.http.status_codes", "must be at most 20 patterns such as 2??")
	}
}

func (o *loadBalancerOrder) claimName() (err error) {
	o.lb.record, err = newRecord[*loadBalancer](o.call, o.request.Name, o.request.Labels)
	return err
}

func (o *loadBalancerOrder) claimAddresses() error {
	ipv4, errIPv4 := o.api.freeIPv4Locked()
	ipv6, errIPv6 := o.api.freeIPv6Locked()
	o.lb.ipv4, o.lb.ipv6 = ipv4.Addr(), ipv6
	err := errors.Join(errIPv4, errIPv6)
	if err == nil && o.request.Network != nil {
		o.lb.private, err = o.join(*o.request.Network, o.lb.location)
	}
	return err
}

func (o *loadBalancerOrder) addTargets() error {
	if len(o.request.Targets) > o.lb.lbType.MaxTargets {
		return limitExceeded("target")
	}
	for _, wanted := range o.request.Targets {
		set, err := o.parseServerSet(wanted.serverSetWire)
		if err != nil {
			return err
		}
		t := target{serverSet: set, usePrivateIP: wanted.UsePrivateIP}
		if err := o.lb.checkTarget(t); err != nil {
			return err
		}
		o.lb.targets = append(o.lb.targets, t)
	}
	return nil
}

func (lb *loadBalancer) checkTarget(t target) error {
	if slices.ContainsFunc(lb.targets, func(other target) bool { return other.equals(t.serverSet) }) {
		return refuse("target_already_defined", "the target is already defined")
	}
	if t.usePrivateIP && lb.private == nil {
		return refuse("load_balancer_not_attached_to_network", "use_private_ip needs a network")
	}
	if t.server == nil {
		return nil
	}
	switch _, reached := lb.reach(t.server, t.usePrivateIP); {
	case reached:
		return nil
	case t.usePrivateIP:
		return refuse("resolve_cloud_private_targets_error", "server %d is not in the load balancer's network", t.server.id)
	default:
		return refuse("resolve_cloud_public_targets_error", "server %d has no public IPv4 address", t.server.id)
	}
}
