# Comes before each of a trial's scripts. It stands in for what the container lacks.
exec 2>&1
set -eu
cd /work/clone

sudo() { "$@"; }

# The test has run it already, outside.
make() { :; }

# It runs the commands of lbreg's own units.
systemctl() {
	units=/etc/systemd/system
	case $* in
	daemon-reload) ;;
	"reload haproxy")
		sed -n 's/^ExecReload=//p' $units/haproxy.service.d/lbreg.conf |
			CONFIG=/etc/haproxy/haproxy.cfg MAINPID=$(cat /run/haproxy.pid) sh -e
		;;
	"start haproxy-save-state")
		sed -n 's/^ExecStart=//p' $units/haproxy-save-state.service | sh >/dev/null 2>&1 &
		;;
	*) return 1 ;;
	esac
}

set -x
