# Checks every stack file of a pull request, previews the stacks and keeps one comment up to date.
# docs/pull-requests.md lists the settings that it needs.
name: Preview

# Never pull_request_target, which would run a fork's code with this repository's secrets.
on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]

permissions:
  contents: read

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # As Pulumi builds the program, so that the CLI shares its build cache.
  GOFLAGS: -trimpath

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go install ./cmd/keelson
      - name: Check each stack file
        run: .github/scripts/check.sh

  preview:
    # Forks and Dependabot get no secrets, and so only the check.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
      && vars.PULUMI_BACKEND_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: pulumi/actions@v6
      - run: go install ./cmd/keelson
      - name: Preview each stack
        run: .github/scripts/preview.sh "$RUNNER_TEMP/comment.md"
        env:
          STACKS: ${{ vars.KEELSON_STACKS }}
          ALLOW_LOSS: ${{ contains(github.event.pull_request.labels.*.name, 'allow-data-loss') }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          OCI_FOLDER: ${{ secrets.OCI_FOLDER }}
      - name: Write the comment
        if: ${{ !cancelled() }}
        run: .github/scripts/comment.sh "$RUNNER_TEMP/comment.md"
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
