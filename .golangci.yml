version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll
    # Imports run one way: stack file, config, components, machines, bootstrap, outputs.
    depguard:
      rules:
        bootstrap:
          files: ["**/bootstrap/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/keelson/keelson/components/machine
            - github.com/keelson/keelson/providers/helm
          deny:
            - { pkg: github.com/keelson/keelson/components, desc: the bootstrap knows no provider }
            - { pkg: github.com/keelson/keelson/providers, desc: the bootstrap knows no provider }
            - { pkg: github.com/keelson/keelson/stacks, desc: the bootstrap works without a stack file }
        components:
          files: ["**/components/**", "**/providers/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/keelson/keelson/bootstrap/remote # The one way to run a script, on a hypervisor too.
          deny:
            - { pkg: github.com/keelson/keelson/bootstrap, desc: machines come before the bootstrap }
            - { pkg: github.com/keelson/keelson/stacks, desc: components work without a stack file }
        config:
          files: ["**/stacks/config/**", "**/stacks/outputs/*.go", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/pulumi/pulumi/sdk/v3/go/pulumi, desc: config and outputs register nothing }
            - { pkg: github.com/keelson/keelson/bootstrap, desc: config and outputs register nothing }
            - { pkg: github.com/keelson/keelson/components, desc: config and outputs register nothing }
        decoder:
          files: ["**/stacks/config/internal/decode/**"]
          list-mode: lax
          allow:
            - github.com/keelson/keelson/stacks/config/internal/decode
          deny:
            - { pkg: github.com/keelson/keelson/stacks, desc: the decoder does not know the schema }
        leaves:
          files: ["${config-path}/internal/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/keelson/keelson, desc: a package in internal/ imports nothing else of ours }
        outside-the-cli:
          files: ["$all", "!**/cmd/keelson/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/keelson/keelson/cmd, desc: only the CLI uses the CLI's packages }
            - { pkg: k8s.io/client-go, desc: "users compile the program before their first update, so only the CLI may use client-go" }
        cli:
          files: ["**/cmd/keelson/**"]
          list-mode: lax
          deny:
            - { pkg: k8s.io/client-go/kubernetes, desc: the typed clientset compiles every Kubernetes API; use rest }
            - { pkg: k8s.io/api/, desc: declare the few fields that are read }
  exclusions:
    rules:
      # A deferred Close of something that was only read has nothing to report.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/keelson/keelson]
