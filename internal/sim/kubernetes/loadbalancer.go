package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
)

const (
	serviceUIDLabel       = "hcloud-ccm/service-uid"
	annotationPrefix      = "load-balancer.hetzner.cloud/"
	loadBalancerFinalizer = "service.kubernetes.io/load-balancer-cleanup"
)

// A loadBalancer is what the cloud controller keeps in Hetzner for one Service.
type loadBalancer struct {
	ccm     cloudController
	client  *hcloud.Client
	service *corev1.Service
	targets []int64 // server IDs
}

func (p *pass) runLoadBalancers(ccm cloudController) {
	for _, service := range list[*corev1.Service](p.store) {
		wanted := service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
		held := slices.Contains(service.Finalizers, loadBalancerFinalizer)
		if !wanted && !held || ccm.env["HCLOUD_LOAD_BALANCERS_ENABLED"] == "false" {
			continue
		}
		lb := loadBalancer{ccm, p.world.client(ccm.token), service, p.balancerTargets()}
		switch {
		case !held:
			update(p.store, service, func(s *corev1.Service) { s.Finalizers = append(s.Finalizers, loadBalancerFinalizer) })
		case wanted:
			p.pursue(service, fmt.Sprint(service.Generation, lb.targets), ccm.process, lb.ensure)
		default:
			p.pursue(service, "deleted", ccm.process, lb.delete)
		}
	}
}

func (p *pass) balancerTargets() (servers []int64) {
	for _, node := range p.nodesLocked() {
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		if id, ok := serverIDOf(node); ok && !excluded {
			servers = append(servers, id)
		}
	}
	return servers
}

// setting returns an annotation of the Service, or the controller's default for it.
func (b loadBalancer) setting(name string) string {
	variable := "HCLOUD_LOAD_BALANCERS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return cmp.Or(b.service.Annotations[annotationPrefix+name], b.ccm.env[variable])
}

func (b loadBalancer) name() string {
	return cmp.Or(b.setting("name"), ("a" + strings.ReplaceAll(string(b.service.UID), "-", ""))[:32])
}

func (b loadBalancer) labels() map[string]string {
	return map[string]string{serviceUIDLabel: string(b.service.UID)}
}

func (b loadBalancer) byLabel() hcloud.ListOpts {
	return hcloud.ListOpts{LabelSelector: serviceUIDLabel + "=" + string(b.service.UID)}
}

// find returns the Service's load balancer, or nil.
func (b loadBalancer) find(ctx context.Context) (*hcloud.LoadBalancer, error) {
	found, err := b.client.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: b.byLabel()})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// ensure makes the load balancer with its network and ports. The real
// controller creates it bare and adds those afterwards.
func (b loadBalancer) ensure(ctx context.Context) (func(*store), error) {
	if err := b.ensureCertificate(ctx); err != nil {
		return nil, err
	}
	lb, err := b.find(ctx)
	if lb == nil && err == nil {
		lb, err = b.create(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(lb.Services, b.service.Spec.Ports, listensOn) {
		return nil, notModelled("changing the ports of the load balancer " + lb.Name)
	}
	if err := b.retarget(ctx, lb); err != nil {
		return nil, err
	}
	return func(s *store) {
		update(s, b.service, func(service *corev1.Service) {
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: lb.PublicNet.IPv4.IP.String()}}
		})
	}, nil
}

func (b loadBalancer) create(ctx context.Context) (*hcloud.LoadBalancer, error) {
	opts := hcloud.LoadBalancerCreateOpts{
		Name:             b.name(),
		LoadBalancerType: &hcloud.LoadBalancerType{Name: cmp.Or(b.setting("type"), "lb11")},
		Labels:           b.labels(),
		Network:          &hcloud.Network{ID: b.ccm.networkID},
	}
	if location := b.setting("location"); location != "" {
		opts.Location = &hcloud.Location{Name: location}
	} else {
		opts.NetworkZone = hcloud.NetworkZone(b.setting("network-zone"))
	}
	for _, port := range b.service.Spec.Ports {
		opts.Services = append(opts.Services, b.serviceFor(port))
	}
	created, _, err := b.client.LoadBalancer.Create(ctx, opts)
	if err != nil {
		return nil, err
	}
	return created.LoadBalancer, b.client.Action.WaitFor(ctx, created.Action)
}

func (b loadBalancer) serviceFor(port corev1.ServicePort) hcloud.LoadBalancerCreateOptsService {
	return hcloud.LoadBalancerCreateOptsService{
		Protocol:        hcloud.LoadBalancerServiceProtocol(cmp.Or(b.setting("protocol"), "tcp")),
		ListenPort:      new(int(port.Port)),
		DestinationPort: new(int(port.NodePort)),
		Proxyprotocol:   new(b.setting("uses-proxyprotocol") == "true"),
		HealthCheck: &hcloud.LoadBalancerCreateOptsServiceHealthCheck{
			Protocol: hcloud.LoadBalancerServiceProtocolTCP,
			Port:     new(int(port.NodePort)),
			Interval: new(15 * time.Second),
			Timeout:  new(10 * time.Second),
			Retries:  new(3),
		},
	}
}

func listensOn(has hcloud.LoadBalancerService, wants corev1.ServicePort) bool {
	return has.ListenPort == int(wants.Port)
}

// retarget makes the load balancer's targets the cluster's nodes, one action at a time.
func (b loadBalancer) retarget(ctx context.Context, lb *hcloud.LoadBalancer) error {
	finish := func(action *hcloud.Action, _ *hcloud.Response, err error) error {
		if err != nil {
			return err
		}
		return b.client.Action.WaitFor(ctx, action)
	}
	missing := slices.Clone(b.targets)
	for _, target := range filtered(lb.Targets, func(target hcloud.LoadBalancerTarget) bool { return target.Server != nil }) {
		if i := slices.Index(missing, target.Server.Server.ID); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else if err := finish(b.client.LoadBalancer.RemoveServerTarget(ctx, lb, target.Server.Server)); err != nil {
			return err
		}
	}
	for _, id := range missing {
		opts := hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: id}, UsePrivateIP: new(b.setting("use-private-ip") == "true")}
		if err := finish(b.client.LoadBalancer.AddServerTarget(ctx, lb, opts)); err != nil {
			return err
		}
	}
	return nil
}

// ensureCertificate orders the managed certificate that the Service asks for,
// if any. The real controller never deletes it.
func (b loadBalancer) ensureCertificate(ctx context.Context) error {
	if b.setting("certificate-type") != "managed" {
		return nil
	}
	found, err := b.client.Certificate.AllWithOpts(ctx, hcloud.CertificateListOpts{ListOpts: b.byLabel()})
	if err != nil || len(found) > 0 {
		return err
	}
	_, _, err = b.client.Certificate.CreateCertificate(ctx, hcloud.CertificateCreateOpts{
		Name:        cmp.Or(b.setting("http-managed-certificate-name"), "ccm-managed-certificate-"+string(b.service.UID)),
		Type:        hcloud.CertificateTypeManaged,
		DomainNames: strings.Split(b.setting("http-managed-certificate-domains"), ","),
		Labels:      b.labels(),
	})
	return err
}

// delete removes the load balancer, unless it is protected, and lets the Service go.
func (b loadBalancer) delete(ctx context.Context) (func(*store), error) {
	lb, err := b.find(ctx)
	if lb != nil && !lb.Protection.Delete {
		_, _, err = b.client.LoadBalancer.DeleteWithResult(ctx, lb)
	}
	return func(s *store) {
		update(s, b.service, func(service *corev1.Service) {
			service.Status.LoadBalancer.Ingress = nil
			service.Finalizers = slices.DeleteFunc(service.Finalizers, func(name string) bool { return name == loadBalancerFinalizer })
		})
		if service, ok := get[*corev1.Service](s, b.service.Namespace, b.service.Name); ok && service.DeletionTimestamp != nil && len(service.Finalizers) == 0 {
			s.remove(service)
		}
	}, err
}
