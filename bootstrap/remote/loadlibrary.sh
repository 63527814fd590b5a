#!/usr/bin/env bash
# Loads the code that an earlier step has left on the host. Values: KEPT, the file.

# shellcheck source=/dev/null
. "$KEPT" || ! echo "keelson: $NODE has been changed by something other than this stack. Run pulumi up again." >&2 || exit
