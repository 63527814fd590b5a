#!/usr/bin/env bash
# Adds NetBox to a conda environment with Python, PostgreSQL and Redis, and leaves a migrated database in DIR/database.
# usage: netbox.sh DIR ENVIRONMENT VERSION
set -euo pipefail
dir=$1 environment=$2 version=$3
export PATH=$environment/bin:$PATH

python -m venv "$dir/venv"
"$dir/venv/bin/pip" install --quiet "netbox==$version"

mkdir -p "$dir/conf"
cat >"$dir/conf/configuration.py" <<'PYTHON'
ALLOWED_HOSTS = ["*"]
DATABASES = {"default": {"NAME": "postgres", "USER": "netbox", "HOST": "127.0.0.1"}}
REDIS = {"tasks": {"HOST": "127.0.0.1", "DATABASE": 0}, "caching": {"HOST": "127.0.0.1", "DATABASE": 1}}
SECRET_KEY = "the lab holds no real secret; " * 2
API_TOKEN_PEPPERS = {1: SECRET_KEY}
CENSUS_REPORTING_ENABLED = False
ISOLATED_DEPLOYMENT = True
PYTHON

# PostgreSQL refuses to run as root. In a user namespace, root's files belong to an ordinary user.
cat >"$dir/services" <<SHELL
#!/bin/sh -e
redis-server --bind 127.0.0.1 --save '' --daemonize yes --pidfile "\$1/redis.pid" --dir "\$1"
unshare --map-user=1 --map-group=1 pg_ctl start --wait -D "\$1" -l "\$1/log" -o '-c fsync=off -c unix_socket_directories='
SHELL
chmod +x "$dir/services"
unshare --map-user=1 --map-group=1 initdb --username netbox --auth trust --encoding UTF8 "$dir/database"

# The servers listen in a network of their own, and end with its first process.
# shellcheck disable=SC2016 # The inner shell expands these.
NETBOX_ROOT=$dir unshare --net --pid --fork --kill-child --mount-proc sh -ec '
  ip link set lo up
  "$1/services" "$1/database"
  "$1/venv/bin/netbox" migrate --no-input
  unshare --map-user=1 --map-group=1 pg_ctl stop -D "$1/database"' sh "$dir"
