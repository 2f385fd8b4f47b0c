package sim

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/vnet"
)

func TestKubeletLearnsTheSizeOfItsServer(t *testing.T) {
	world, err := Start(Options{Speed: 1000})
	require.NoError(t, err)
	defer func() { require.NoError(t, world.Close()) }()
	cloud := hcloud.NewClient(hcloud.WithEndpoint(world.Settings.Endpoint), hcloud.WithToken(world.Settings.Token))
	_, _, err = cloud.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name: "big", ServerType: &hcloud.ServerType{Name: "cpx42"}, Image: &hcloud.Image{Name: "ubuntu-24.04"}, Location: &hcloud.Location{Name: "fsn1"},
	})
	require.NoError(t, err)

	sizeOf, err := world.serverSizes()
	require.NoError(t, err)
	require.Equal(t, kubernetes.Size{Cores: 8, MemoryGB: 16}, sizeOf(vnet.Addresses{Public: world.API.Machines(DefaultProject)[0].PublicIPv4}))
}
