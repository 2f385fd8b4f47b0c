GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
WORKFLOWCHECK := go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0

.PHONY: build demo test test-full lint lab lab-full bench clean

build:
	go build -o bin/ . ./internal/sim/cmd/slipway-sim

demo: build
	bin/slipway-sim -- sh -ec '\
		bin/slipway create -f examples/k3s-coreos.yaml; \
		bin/slipway status coreos; \
		bin/slipway delete coreos --yes'

test:
	go test $(TESTFLAGS) ./...

test-full:
	go test -count=1 -timeout 60m -tags full $(TESTFLAGS) ./e2e -seed 1 -seeds 6

lint:
	go run $(GOLANGCI_LINT) run ./...
	go vet -tags full,lab,labfull ./...
	go run $(WORKFLOWCHECK) -config .workflowcheck.yaml ./workflows
	docker-compose config --quiet

lab: build
	go test -count=1 -timeout 25m -v -tags lab ./internal/lab/labtest

lab-full: build
	go test -count=1 -timeout 60m -v -tags lab,labfull ./internal/lab/labtest

bench: build
	go run ./e2e/bench $(BENCHFLAGS)

clean:
	rm -rf bin
