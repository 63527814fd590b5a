#!/usr/bin/env bash
# The command line.
# shellcheck disable=SC2034,SC2154 # run.sh declares the variables that its parts share.

usage() {
  cat <<'END'
Usage: run.sh --upgrade-to VERSION [OPTION]... STACK_FILE

Run it in the project's folder, on the file of a stack that has no resources. It builds the cluster and destroys it again.

  --upgrade-to VERSION  a later K3s release than the file's
  --spare ADDRESS       the address of the node that is added; for existing hosts, that of a spare host
  --set KEY=VALUE       a further key of that node, such as proxmox.vmId=299; may be repeated
  --stack NAME          the stack (default: the NAME in Pulumi.NAME.yaml)
  --image IMAGE         the workload's BusyBox (default: docker.io/library/busybox:1.37)
  --update-limit S      the most seconds for one update (default: 3600)
  --wait-limit S        the most seconds for anything else (default: 600)
  --check               only checks the stack, the file and the options
END
}

parse_options() {
  while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --check) only_check=true ;;
    --upgrade-to | --spare | --set | --stack | --image | --update-limit | --wait-limit)
      [[ ${2-} ]] || fail "$1 needs a value"
      set_option "$1" "$2"
      shift
      ;;
    -*) fail "there is no option $1; see --help" ;;
    *)
      [[ -z $file ]] || fail "give one stack file, not $file and $1"
      file=$1
      ;;
    esac
    shift
  done
  [[ $file && $later ]] || fail "give a stack file and --upgrade-to; see --help"
  [[ $update_limit$wait_limit =~ ^[0-9]+$ && $update_limit != 0* && $wait_limit != 0* ]] || fail "a limit is a number of seconds, such as 600"
  [[ $image =~ ^[A-Za-z0-9._/:@-]+$ ]] || fail "$image is not the name of an image"
  [[ $stack || ${file##*/} =~ ^Pulumi\.(.+)\.ya?ml$ ]] || fail "$file is not called Pulumi.NAME.yaml; copy it to that name, and run pulumi stack init NAME"
  stack=${stack:-${BASH_REMATCH[1]}}
}

set_option() {
  case $1 in
  --upgrade-to) later=v${2#v} ;;
  --spare) node_keys+=("address=$2") ;;
  --set)
    [[ $2 == ?*=* ]] || fail "--set takes KEY=VALUE, not $2"
    node_keys+=("$2")
    ;;
  --stack) stack=$2 ;;
  --image) image=$2 ;;
  --update-limit) update_limit=$2 ;;
  --wait-limit) wait_limit=$2 ;;
  esac
}
