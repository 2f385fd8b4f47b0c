package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/slipway/slipway/internal/sim/hetzner"
	"github.com/slipway/slipway/internal/sim/kubernetes"
	"github.com/slipway/slipway/internal/sim/vnet"
)

// typeSizes asks an API of its own, so that no world's request log or rate limit shows it.
var typeSizes = sync.OnceValues(func() (map[string]kubernetes.Size, error) {
	token := newToken()
	api, err := hetzner.New(hetzner.Config{Projects: []hetzner.Project{{Name: DefaultProject, Tokens: []hetzner.Token{{Secret: token}}}}})
	if err != nil {
		return nil, err
	}
	defer api.Close()
	request, response := httptest.NewRequest(http.MethodGet, "/v1/server_types?per_page=50", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	api.ServeHTTP(response, request)
	var list schema.ServerTypeListResponse
	if err := json.Unmarshal(response.Body.Bytes(), &list); err != nil {
		return nil, fmt.Errorf("list the server types: %w", err)
	}
	sizes := map[string]kubernetes.Size{}
	for _, offer := range list.ServerTypes {
		sizes[offer.Name] = kubernetes.Size{Cores: offer.Cores, MemoryGB: float64(offer.Memory)}
	}
	return sizes, nil
})

// serverSizes returns how a kubelet learns the cores and memory of its server.
func (w *World) serverSizes() (func(vnet.Addresses) kubernetes.Size, error) {
	sizes, err := typeSizes()
	return func(at vnet.Addresses) kubernetes.Size {
		for project := range w.tokens {
			for _, server := range w.API.Machines(project) {
				private := server.Private != nil && server.Private.NetworkID == at.NetworkID && server.Private.IP == at.Private
				if private || at.Public.IsValid() && server.PublicIPv4 == at.Public {
					return sizes[server.ServerType]
				}
			}
		}
		return kubernetes.Size{}
	}, err
}
