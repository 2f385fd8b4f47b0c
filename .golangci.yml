version: "2"

run:
  build-tags: [full, lab, labfull]
  timeout: 15m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    staticcheck:
      # Errors are whole sentences for the user, and many begin with a name.
      checks: [all, -ST1005, -QF1008]
    depguard:
      # A package imports only those below it. Go itself refuses the cycles; these are the other ways up.
      rules:
        product-never-imports-a-test-world:
          files: ["!$test", "!**/internal/sim/**", "!**/internal/lab/**", "!**/e2e/**"]
          deny:
            - pkg: github.com/slipway/slipway/internal/sim
            - pkg: github.com/slipway/slipway/internal/lab
        test-worlds-know-only-the-catalog:
          files: ["!$test", "**/internal/sim/**", "**/internal/lab/**"]
          list-mode: lax
          allow:
            - github.com/slipway/slipway/internal/catalog
            - github.com/slipway/slipway/internal/sim
            - github.com/slipway/slipway/internal/lab
          deny:
            - pkg: github.com/slipway/slipway
        internal-is-below-the-rest:
          files: ["!$test", "**/internal/**"]
          deny:
            - pkg: github.com/slipway/slipway/starter
            - pkg: github.com/slipway/slipway/worker
            - pkg: github.com/slipway/slipway/workflows
            - pkg: github.com/slipway/slipway/activities
        only-the-engine-knows-temporal:
          files: ["!$test", "**/internal/**", "!**/internal/engine/**"]
          deny:
            - pkg: go.temporal.io
        systems-and-distributions-meet-through-values:
          files: ["!$test", "**/internal/distro/**", "**/internal/nodeos/**"]
          deny:
            - pkg: github.com/slipway/slipway/internal/distro
            - pkg: github.com/slipway/slipway/internal/nodeos
            - pkg: github.com/slipway/slipway/internal/cloud
            - pkg: github.com/slipway/slipway/internal/remote
        pure:
          files: ["!$test", "**/internal/plan/**", "**/internal/state/**", "**/internal/spec/**"]
          deny:
            - pkg: github.com/slipway/slipway/internal/cloud
            - pkg: github.com/slipway/slipway/internal/kube
            - pkg: github.com/slipway/slipway/internal/remote
        starter-changes-things-only-through-workflows:
          files: ["!$test", "**/starter/**"]
          deny:
            - pkg: github.com/slipway/slipway/activities
            - pkg: github.com/slipway/slipway/internal/kube$
