package hetzner

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/sim/balancer"
)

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

func (lb *loadBalancer) serviceOn(port uint16) (index int, err error) {
	if index = slices.IndexFunc(lb.services, func(s service) bool { return s.ListenPort == port }); index < 0 {
		err = refuse("not_found", "load balancer %d has no service on port %d", lb.id, port)
	}
	return index, err
}

func (c *call) checkNewService(lb *loadBalancer, s service) error {
	if _, err := lb.serviceOn(s.ListenPort); err == nil {
		return refuse("source_port_already_used", "port %d is used by another service", s.ListenPort)
	}
	if len(lb.services) >= lb.lbType.MaxServices {
		return limitExceeded("service")
	}
	return c.checkService(s)
}

func (c *call) checkService(s service) error {
	if s.Protocol != "tcp" || valueOr(s.ProxyProtocol, false) {
		return notSimulated("services other than tcp without the PROXY protocol")
	}
	c.require(s.ListenPort > 0, "listen_port", "is required")
	c.require(s.DestinationPort > 0, "destination_port", "is required")
	c.require(s.ProxyProtocol != nil, "proxyprotocol", "is required")
	c.requireHealthCheck(s.HealthCheck)
	return c.invalid()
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

func addService(c *call, lb *loadBalancer, s service) (reply, error) {
	if err := c.checkNewService(lb, s); err != nil {
		return reply{}, err
	}
	return lb.setServices("add_service", append(slices.Clone(lb.services), s))
}

// updateService changes the fields that the request has, and keeps the others.
func updateService(c *call, lb *loadBalancer, request service) (reply, error) {
	i, err := lb.serviceOn(request.ListenPort)
	if err != nil {
		return reply{}, err
	}
	before, err := json.Marshal(lb.services[i])
	if err != nil {
		return reply{}, err
	}
	var s service
	for _, layer := range [][]byte{before, c.body} {
		if err := json.Unmarshal(layer, &s); err != nil {
			return reply{}, err
		}
	}
	if request.HealthCheck.Protocol == "tcp" {
		s.HealthCheck.HTTP = request.HealthCheck.HTTP
	}
	if err := c.checkService(s); err != nil {
		return reply{}, err
	}
	return lb.setServices("update_service", slices.Replace(slices.Clone(lb.services), i, i+1, s))
}

type deleteServiceRequest struct {
	ListenPort uint16 `json:"listen_port"`
}

func deleteService(_ *call, lb *loadBalancer, request deleteServiceRequest) (reply, error) {
	i, err := lb.serviceOn(request.ListenPort)
	if err != nil {
		return reply{}, err
	}
	return lb.setServices("delete_service", slices.Delete(slices.Clone(lb.services), i, i+1))
}

func (lb *loadBalancer) setServices(command string, services []service) (reply, error) {
	return accepted(lb.project.start(job{
		command: command, subject: lb, wait: lb.project.api.waits.OtherAction,
		then: func(context.Context) error {
			if running := lb.dataPath.Load(); running != nil {
				return running.SetServices(each(services, service.dataPath))
			}
			return nil
		},
		succeeded: func() { lb.services = services },
	}))
}
