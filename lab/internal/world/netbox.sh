#!/usr/bin/env bash
# Runs NetBox on a copy of the migrated database.
# usage: netbox.sh ROOT PROGRAMS DIR ADDRESS PYTHON
set -euo pipefail
root=$1 dir=$3 address=$4 users=$5
export NETBOX_ROOT=$root PATH=$root/venv/bin:$2:$PATH PYTHONDONTWRITEBYTECODE=1

cp -a "$root/database" "$dir/"
"$root/services" "$dir/database"
netbox shell --command "$users"
# With several threads, two clients can really race for an address.
exec gunicorn --bind "$address" --threads 4 --timeout 300 --no-control-socket netbox.wsgi
