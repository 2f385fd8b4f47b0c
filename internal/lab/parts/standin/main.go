// Command standin plays the programs whose images the lab cannot get. Its first argument names the role.
//
// It uses the standard library alone, so that the lab builds it in seconds from its embedded source.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

var roles = map[string]func(args []string) error{
	"cloud-controller": cloudController,
	"csi":              csi,
	"dns":              dns,
	"flannel":          flannel,
	"pause":            pause,
	"probe":            probe,
}

func main() {
	if len(os.Args) < 2 || roles[os.Args[1]] == nil {
		log.Fatal("usage: standin ROLE [ARGUMENT...]")
	}
	if err := roles[os.Args[1]](os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

// pause ends at once when it is asked for its version, which is how kubeadm checks a cluster before an upgrade.
func pause(args []string) error {
	if !slices.Contains(args, "-v") {
		awaitStop()
	}
	return nil
}

func awaitStop() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
}

// csi is ready once Hetzner has accepted its token.
func csi([]string) error {
	if _, err := get[struct{}](hetznerAPI(), "/volumes"); err != nil {
		return err
	}
	return answer(":9808", "ok")
}

// answer gives every HTTP request the same text.
func answer(address, text string) error {
	return serve(address, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, text) })
}

// serve finishes the requests that it has when it is told to stop.
func serve(address string, handler http.HandlerFunc) error {
	server := &http.Server{Addr: address, Handler: handler}
	ended := make(chan error)
	go func() {
		awaitStop()
		ended <- server.Shutdown(context.Background())
	}()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-ended
}

// reconcile does a controller's work over and over. What fails is tried again in the next round.
func reconcile(round func() error) error {
	for ; ; time.Sleep(2 * time.Second) {
		if err := round(); err != nil {
			log.Print(err)
		}
	}
}
