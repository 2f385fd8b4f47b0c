package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	probeAddress = ":8080"
	// callGap leaves the machine's processors to the cluster.
	callGap = 50 * time.Millisecond
)

// oneShot makes a connection for each call. On one that it has used before, Go would repeat a call that fails.
var oneShot = &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}

func probe(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "serve":
		return answer(probeAddress, args[1])
	case len(args) == 2 && args[0] == "get":
		text, err := call(args[1])
		fmt.Print(text)
		return err
	case len(args) == 2 && args[0] == "call":
		t := &tally{Answers: map[string]int{}}
		go t.keepCalling(args[1])
		return serve(probeAddress, t.report)
	}
	return errors.New("usage: probe serve TEXT | probe get URL | probe call URL")
}

func call(url string) (string, error) {
	response, err := oneShot.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// tally is how all calls so far have gone.
type tally struct {
	mu sync.Mutex
	// Answers counts each text.
	Answers  map[string]int
	Failures []string
	Slowest  time.Duration
}

func (t *tally) keepCalling(url string) {
	for ; ; time.Sleep(callGap) {
		started := time.Now()
		text, err := call(url)
		t.mu.Lock()
		t.Slowest = max(t.Slowest, time.Since(started))
		if err != nil {
			t.Failures = append(t.Failures, fmt.Sprint(started.Format(time.StampMilli), ": ", err))
		} else {
			t.Answers[text]++
		}
		t.mu.Unlock()
	}
}

func (t *tally) report(w http.ResponseWriter, _ *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = json.NewEncoder(w).Encode(t)
}
