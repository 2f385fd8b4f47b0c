package cloud

import (
	"context"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/state"
)

const loadBalancerType = "lb11"

// loadBalancerName has the location, so that a new one can stand beside the old when that changes.
func (c Cluster) loadBalancerName(location string) string { return c.Name + "-api-" + location }

func (c Cluster) controlPlaneSelector() string {
	return c.selector() + "," + LabelRole + "=" + string(spec.ControlPlane)
}

// EnsureLoadBalancer makes the API's load balancer. It finds control planes by label, so it need not wait for them.
func (c Cluster) EnsureLoadBalancer(ctx context.Context, location string, networkID int64) (state.LoadBalancer, error) {
	name := c.loadBalancerName(location)
	var actions []*hcloud.Action
	lb, adopted, err := ensure(ctx, c, order[hcloud.LoadBalancer]{
		kind: LoadBalancer, name: name, find: c.api.LoadBalancer.GetByName,
		labels: func(lb *hcloud.LoadBalancer) map[string]string { return lb.Labels },
		create: func() (*hcloud.LoadBalancer, error) {
			result, _, err := c.api.LoadBalancer.Create(ctx, c.loadBalancerOptions(location, networkID))
			actions = []*hcloud.Action{result.Action}
			return result.LoadBalancer, err
		},
	})
	if err != nil {
		return state.LoadBalancer{}, err
	}
	if adopted {
		// An earlier attempt's failure counts too, so these are not only the running ones.
		if actions, err = c.api.LoadBalancer.Action.AllFor(ctx, lb, hcloud.ActionListOpts{}); err != nil {
			return state.LoadBalancer{}, explain(err, "read load balancer %s", name)
		}
	}
	if err := c.actions.wait(ctx, actions...); err != nil {
		if isBusy(err) {
			// Half made, it is of no use. The next attempt starts afresh.
			if err := c.remove(ctx, loadBalancerResource(lb)); err != nil {
				return state.LoadBalancer{}, err
			}
		}
		return state.LoadBalancer{}, explain(err, "create load balancer %s", name)
	}
	if lb, _, err = c.api.LoadBalancer.GetByID(ctx, lb.ID); err != nil {
		return state.LoadBalancer{}, explain(err, "read load balancer %s", name)
	}
	if lb == nil || len(lb.PrivateNet) == 0 {
		return state.LoadBalancer{}, fmt.Errorf("load balancer %s is not in the network", name)
	}
	return state.LoadBalancer{
		ID: lb.ID, Location: location,
		PublicIPv4:  lb.PublicNet.IPv4.IP.String(),
		PublicIPv6:  lb.PublicNet.IPv6.IP.String(),
		PrivateIPv4: lb.PrivateNet[0].IP.String(),
	}, c.protectIfAsked(ctx, loadBalancerResource(lb))
}

func (c Cluster) loadBalancerOptions(location string, networkID int64) hcloud.LoadBalancerCreateOpts {
	service := apiService()
	check := service.HealthCheck
	return hcloud.LoadBalancerCreateOpts{
		Name:             c.loadBalancerName(location),
		LoadBalancerType: &hcloud.LoadBalancerType{Name: loadBalancerType},
		Location:         &hcloud.Location{Name: location},
		Network:          &hcloud.Network{ID: networkID},
		Labels:           c.labels(),
		Targets: []hcloud.LoadBalancerCreateOptsTarget{{
			Type:          hcloud.LoadBalancerTargetTypeLabelSelector,
			LabelSelector: hcloud.LoadBalancerCreateOptsTargetLabelSelector{Selector: c.controlPlaneSelector()},
			UsePrivateIP:  new(true),
		}},
		Services: []hcloud.LoadBalancerCreateOptsService{{
			Protocol: service.Protocol, ListenPort: service.ListenPort, DestinationPort: service.DestinationPort, Proxyprotocol: service.Proxyprotocol,
			HealthCheck: &hcloud.LoadBalancerCreateOptsServiceHealthCheck{
				Protocol: check.Protocol, Port: check.Port, Interval: check.Interval, Timeout: check.Timeout, Retries: check.Retries,
				HTTP: (*hcloud.LoadBalancerCreateOptsServiceHealthCheckHTTP)(check.HTTP),
			},
		}},
	}
}

// apiService has the quickest check that Hetzner allows. k3s answers an anonymous caller with 401.
func apiService() hcloud.LoadBalancerAddServiceOpts {
	return hcloud.LoadBalancerAddServiceOpts{
		Protocol:        hcloud.LoadBalancerServiceProtocolTCP,
		ListenPort:      new(state.APIPort),
		DestinationPort: new(state.APIPort),
		Proxyprotocol:   new(false),
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: hcloud.LoadBalancerServiceProtocolHTTP,
			Port:     new(state.APIPort),
			Interval: new(3 * time.Second),
			Timeout:  new(3 * time.Second),
			Retries:  new(1),
			HTTP: &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{
				Domain: new(state.APIName), Path: new("/readyz"), TLS: new(true), StatusCodes: []string{"200", "401"},
			},
		},
	}
}
