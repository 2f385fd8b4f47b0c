// Command standin plays the programs whose images the lab cannot get. Its first argument names the role.
//
// It uses the standard library alone, so that the lab builds it in seconds from its embedded source.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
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

func pause([]string) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
	return nil
}

func probe(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "serve":
		return answer(":8080", args[1])
	case len(args) == 2 && args[0] == "get":
		response, err := (&http.Client{Timeout: requestTimeout}).Get(args[1])
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
		return err
	}
	return errors.New("usage: probe serve TEXT | probe get URL")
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
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, text)
	}))
}

// reconcile does a controller's work over and over. What fails is tried again in the next round.
func reconcile(round func() error) error {
	for ; ; time.Sleep(2 * time.Second) {
		if err := round(); err != nil {
			log.Print(err)
		}
	}
}
