package parts

import (
	"net/http"
	"path"
	"path/filepath"
)

// Serve adds the mirror and the registry to a server at [Address].
func (p Parts) Serve(mux *http.ServeMux) {
	mux.Handle("GET /mirror/", http.StripPrefix("/mirror", http.FileServer(http.Dir(p.Mirror))))
	mux.HandleFunc("GET /v2/", func(w http.ResponseWriter, r *http.Request) {
		switch folder, reference := path.Split(r.URL.Path); path.Base(folder) {
		case "blobs":
			http.ServeFile(w, r, filepath.Join(p.Registry, "blobs", reference))
		case "manifests":
			w.Header().Set("Content-Type", manifestType)
			http.ServeFile(w, r, filepath.Join(p.Registry, r.URL.Path))
		default:
			http.NotFound(w, r)
		}
	})
}
