package engine

import (
	"context"
	"net/netip"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
)

const (
	clusterName = "slipway"
	storeName   = "sqlite"
)

// tuning fits a server made for fleets to one user who is waiting for it.
var tuning = dynamicconfig.StaticClient{
	dynamicconfig.EnableServerVersionCheck.Key(): false,

	// With one worker, more partitions only add hops.
	dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
	dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,

	// No timer or retry fires sooner than this; the default is a second.
	dynamicconfig.TimerProcessorMaxTimeShift.Key(): 10 * time.Millisecond,

	// The defaults are meant for each of hundreds of shards, and there is only one.
	dynamicconfig.TimerProcessorMaxPollRPS.Key():      1000,
	dynamicconfig.TransferProcessorMaxPollRPS.Key():   1000,
	dynamicconfig.VisibilityProcessorMaxPollRPS.Key(): 1000,

	dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,
}

// startServer starts all of Temporal's services, the frontend on the given address.
func (e Engine) startServer(ctx context.Context, frontend netip.AddrPort) (stop func(), err error) {
	if _, err := e.clientTLS(); err != nil {
		return nil, err
	}
	database, err := e.prepareDatabase(ctx)
	if err != nil {
		return nil, err
	}
	settings := serverConfig(frontend, database, e.path(identityFile))

	// Fixed addresses replace gossip: no membership ports, and no dead peers to wait for after a crash.
	hosts := map[primitives.ServiceName]static.Hosts{}
	for _, service := range temporal.DefaultServices {
		address := frontend
		if service != string(primitives.FrontendService) {
			if address, err = reserve(anyPort); err != nil {
				return nil, err
			}
		}
		hosts[primitives.ServiceName(service)] = static.SingleLocalHost(address.String())
		settings.Services[service] = config.Service{RPC: config.RPC{BindOnIP: loopback, GRPCPort: int(address.Port())}}
	}

	server, err := temporal.NewServer(
		temporal.WithConfig(settings),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning),
		temporal.WithLogger(log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error", Format: "console"}))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		// Whoever gets through the TLS handshake is the owner, and may do anything.
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
	)
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	return func() { _ = server.Stop() }, nil
}

func serverConfig(frontend netip.AddrPort, database *config.SQL, identity string) *config.Config {
	mutualTLS := config.GroupTLS{
		Server: config.ServerTLS{
			CertFile:          identity,
			KeyFile:           identity,
			ClientCAFiles:     []string{identity},
			RequireClientAuth: true,
		},
		Client: config.ClientTLS{ServerName: serverName, RootCAFiles: []string{identity}},
	}
	return &config.Config{
		Global: config.Global{TLS: config.RootTLS{Frontend: mutualTLS, Internode: mutualTLS}},
		Persistence: config.Persistence{
			DefaultStore:     storeName,
			VisibilityStore:  storeName,
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{storeName: {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend.String()},
			},
		},
		PublicClient: config.PublicClient{HostPort: frontend.String()},
		Services:     map[string]config.Service{},
	}
}
