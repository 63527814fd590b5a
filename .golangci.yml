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
