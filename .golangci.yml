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
