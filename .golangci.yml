version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point one way: cmd → services → adapter → mapping → fscd → leaves.
    # depguard sees only direct imports. Each rule is therefore closed: whatever package of
    # ours it allows is held to the same rule or a stricter one, and so it holds transitively.
    # A name is a prefix, unless it ends with $. Of two that match, the longer wins.
    depguard:
      rules:
        # These link no Kafka client, HTTP or configuration code. Check that of a library before you add it.
        mapping-and-its-leaves:
          list-mode: strict
          files:
            - "${config-path}/mapping/**"
            - "${config-path}/fscd/*.go"
            - "${config-path}/fscd/wsdl/**"
            - "${config-path}/adapter/{failure,wire}/**"
            - "${config-path}/internal/{output,yamlfile}/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/fscd-adapter/fscd-adapter/mapping
            - github.com/fscd-adapter/fscd-adapter/fscd$
            - github.com/fscd-adapter/fscd-adapter/fscd/wsdl
            - github.com/fscd-adapter/fscd-adapter/adapter/failure
            - github.com/fscd-adapter/fscd-adapter/adapter/wire
            - github.com/fscd-adapter/fscd-adapter/internal/output
            - github.com/fscd-adapter/fscd-adapter/internal/yamlfile
            - github.com/expr-lang/expr
            - github.com/go-json-experiment/json
            - github.com/shopspring/decimal
            - go.yaml.in/yaml/v3
            - golang.org/x/net/html
            - golang.org/x/text
          deny:
            - {pkg: net/http, desc: the mapping makes no calls}
        # These link no Kafka client and no mapping.
        fscd-and-its-leaves:
          list-mode: strict
          files:
            - "${config-path}/fscd/**"
            - "${config-path}/config/**"
            - "${config-path}/adapter/{failure,wire}/**"
            - "${config-path}/internal/{breaker/lease,httpclient,output,secret,sim/simhttp,tlsconfig,yamlfile}/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/fscd-adapter/fscd-adapter/fscd
            - github.com/fscd-adapter/fscd-adapter/config
            - github.com/fscd-adapter/fscd-adapter/adapter/failure
            - github.com/fscd-adapter/fscd-adapter/adapter/wire
            - github.com/fscd-adapter/fscd-adapter/internal/breaker/lease
            - github.com/fscd-adapter/fscd-adapter/internal/httpclient
            - github.com/fscd-adapter/fscd-adapter/internal/output
            - github.com/fscd-adapter/fscd-adapter/internal/secret
            - github.com/fscd-adapter/fscd-adapter/internal/sim/simhttp
            - github.com/fscd-adapter/fscd-adapter/internal/tlsconfig
            - github.com/fscd-adapter/fscd-adapter/internal/yamlfile
            - github.com/cenkalti/backoff/v4
            - github.com/shopspring/decimal
            - github.com/dustin/go-humanize
            - github.com/go-json-experiment/json
            - github.com/go-resty/resty/v2
            - github.com/spf13/viper
            - github.com/stretchr/testify
            - go.opentelemetry.io/otel
            - go.yaml.in/yaml/v3
            - golang.org/x
        # The engine serves every handler, so it knows nothing of the mapping, and of SAP only sums of money.
        engine-and-leaves:
          list-mode: lax
          files:
            - "${config-path}/config/**"
            - "${config-path}/adapter/{failure,stream,wire}/**"
            - "${config-path}/internal/{blob,breaker,httpclient,kafka,output,secret,sim/simhttp,tlsconfig,watchdog,yamlfile}/**"
            - "!${config-path}/internal/kafka/{ledger,limits}/**"
            - "!${config-path}/config/limits.go"
            - "!$test"
          allow:
            - github.com/fscd-adapter/fscd-adapter/config
            - github.com/fscd-adapter/fscd-adapter/adapter/failure
            - github.com/fscd-adapter/fscd-adapter/adapter/wire
            - github.com/fscd-adapter/fscd-adapter/fscd$
            - github.com/fscd-adapter/fscd-adapter/internal/blob
            - github.com/fscd-adapter/fscd-adapter/internal/breaker
            - github.com/fscd-adapter/fscd-adapter/internal/httpclient
            - github.com/fscd-adapter/fscd-adapter/internal/kafka
            - github.com/fscd-adapter/fscd-adapter/internal/output
            - github.com/fscd-adapter/fscd-adapter/internal/secret
            - github.com/fscd-adapter/fscd-adapter/internal/tlsconfig
            - github.com/fscd-adapter/fscd-adapter/internal/watchdog
            - github.com/fscd-adapter/fscd-adapter/internal/yamlfile
          deny:
            - {pkg: github.com/fscd-adapter/fscd-adapter/, desc: the engine and the leaves import only leaves}
            - {pkg: github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger, desc: the ledger holds rows of FS-CD}
        # Whatever else is in internal is a service.
        adapter:
          list-mode: lax
          files: ["${config-path}/adapter/**", "${config-path}/internal/kafka/ledger/**", "!$test"]
          allow:
            - github.com/fscd-adapter/fscd-adapter/internal/breaker
            - github.com/fscd-adapter/fscd-adapter/internal/httpclient
            - github.com/fscd-adapter/fscd-adapter/internal/kafka
            - github.com/fscd-adapter/fscd-adapter/internal/output
            - github.com/fscd-adapter/fscd-adapter/internal/sim/simhttp
            - github.com/fscd-adapter/fscd-adapter/internal/watchdog
          deny:
            - {pkg: github.com/fscd-adapter/fscd-adapter/internal, desc: services import the adapter}
        # It would double the adapter's binary, and that of every test.
        iceberg:
          list-mode: lax
          files: ["!${config-path}/cmd/fscd-lake/**", "!${config-path}/internal/integrity/tables/**"]
          deny:
            - {pkg: github.com/apache/, desc: only fscd-lake links Iceberg and Arrow}
            - {pkg: github.com/fscd-adapter/fscd-adapter/internal/integrity/tables, desc: only fscd-lake links Iceberg and Arrow}
        commands:
          list-mode: lax
          files: ["!${config-path}/cmd/**", "!${config-path}/test/**", "!$test"]
          deny:
            - {pkg: github.com/fscd-adapter/fscd-adapter/cmd, desc: commands are the top layer}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(float32|float64|strconv\.ParseFloat|decimal\.NewFromFloat\w*|decimal\.Decimal\.(Inexact)?Float64|json\.Number\.Float64)$
          msg: money never passes through a float
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Closing what was only read, and printing to the terminal, leave nothing to act on.
      - std-error-handling
    rules:
      # Only these packages hold amounts. Elsewhere floats are metrics, ratios and jitter.
      - linters: [forbidigo]
        path-except: ^(mapping|fscd|adapter|internal/(app|integrity|kafka/ledger|mappingtool|sim|snapshot))/
      # The engine only adds sums up, and Prometheus takes only floats.
      - linters: [forbidigo]
        path: (^adapter/stream/|metrics\.go$)
      # Benchmarks report rates as floats.
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fscd-adapter/fscd-adapter]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
