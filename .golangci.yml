version: "2"

run:
  # Several checkouts may lint at once.
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - gocognit
    - intrange
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        binary:
          files: ["!$test", "!**/test/**"]
          deny:
            - pkg: text/template
              desc: &linker with a template in the binary the linker keeps every method, and it grows by half
            - pkg: html/template
              desc: *linker
        # The layers of docs/architecture.md. Each rule keeps one layer from being imported by those before it.
        layer-2:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/internal/snapshot, desc: &layer a package may not import from a later layer}
            - {pkg: github.com/lbreg/lbreg/internal/target, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/ledger, desc: *layer}
        layer-3:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki,snapshot,target,ledger}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/internal/plan, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/phase, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/hold, desc: *layer}
        layer-4:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki,snapshot,target,ledger,plan,phase,hold}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/internal/kube, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/bus, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/projection, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/wake, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/providers, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/plugins, desc: *layer}
            - {pkg: net/http, desc: *layer}
            - {pkg: k8s.io/client-go/kubernetes, desc: *layer}
            - {pkg: github.com/nats-io, desc: *layer}
        layer-5:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki,snapshot,target,ledger,plan,phase,hold,kube,bus,projection,wake,providers,plugins}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/internal/history, desc: *layer}
        layer-6:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki,snapshot,target,ledger,plan,phase,hold,kube,bus,projection,wake,providers,plugins,history}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/bridge, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/functions, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/admission, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/autoscaler, desc: *layer}
        layer-7:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook,bridge,functions}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki,snapshot,target,ledger,plan,phase,hold,kube,bus,projection,wake,providers,plugins,history,admission,autoscaler}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/internal/server, desc: *layer}
        layer-8:
          files:
            - "!$test"
            - "${base-path}/{api,event,provider,plugin/hook,bridge,functions}/**"
            - "${base-path}/internal/{text,backoff,logging,parallel,pki,snapshot,target,ledger,plan,phase,hold,kube,bus,projection,wake,providers,plugins,history,admission,autoscaler,server}/**"
          deny:
            - {pkg: github.com/lbreg/lbreg/plugin$, desc: *layer}
            - {pkg: github.com/lbreg/lbreg/internal/cli, desc: *layer}
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: ^time\.Sleep$
          msg: return the wait to the caller, or poll with check.Eventually
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Closing what was only read has no failure worth handling.
      - linters: [errcheck]
        source: ^\s*defer .*\.Close\(\)$
      # Tests and the sandbox end their own processes and sockets.
      - linters: [noctx]
        path: (^test/|_test\.go$)

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/lbreg/lbreg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
