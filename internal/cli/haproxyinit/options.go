package haproxyinit

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Options are the flags of "lbreg haproxy init".
type Options struct {
	// Hosts are the names or addresses at which lbreg reaches the HAProxy instances.
	Hosts   []string
	APIPort uint16

	// Name is the registrar's. Namespace is where lbreg runs.
	Name, Namespace string
	// Exactly one of NodePort and Service, as NAMESPACE/NAME:PORT, gives the servers' port.
	NodePort uint16
	Service  string
	// Pods makes the Service's pods the servers, in place of the nodes.
	Pods bool
	IPv6 bool

	Backend      string
	FrontendPort uint16
	Slots        int

	// User and Chroot repeat the global section of the existing configuration.
	User, Chroot string
	StateFile    string
}

// The first two are the CRD's limits. A unix socket's path has about 100 bytes, with HAProxy's temporary suffix.
const (
	maxHosts        = 16
	maxInstanceName = 63
	maxPath         = 70
	maxSlots        = 10000
)

// No pattern matches a character that HAProxy, systemd or a shell would interpret.
var (
	backendPattern = regexp.MustCompile(`^\w[\w-]*([.:][\w-]+)*$`)
	userPattern    = regexp.MustCompile(`^[a-zA-Z_][\w.-]{0,31}$`)
	pathPattern    = regexp.MustCompile(`^(/[\w.-]+)+$`)
	servicePattern = regexp.MustCompile(`^([a-z0-9-]{1,63})/([a-z0-9-]{1,63}):([a-z0-9-]{1,63})$`)
)

func (o Options) validate() error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(len(o.Hosts) > 0, "--host is missing: give the address at which lbreg reaches HAProxy")
	require(len(o.Hosts) <= maxHosts, "--host names %d instances: give at most %d", len(o.Hosts), maxHosts)
	seen := map[string]bool{}
	for _, host := range o.Hosts {
		require(isHost(host), "--host=%q is invalid: give an IP address or a lower-case DNS name, with no port", host)
		require(!seen[instanceName(host)], "--host=%q is given twice: remove one", host)
		seen[instanceName(host)] = true
	}

	_, validService := parseService(o.Service)
	require((o.NodePort == 0) != (o.Service == ""), "the servers need one port: give either --service or --node-port")
	require(o.Service == "" || validService,
		"--service=%q is invalid: give NAMESPACE/NAME:PORT, such as edge/gateway:80", o.Service)
	require(!o.Pods || o.NodePort == 0, "--pods cannot use --node-port: give the pods' Service with --service")
	require(o.APIPort != 0 && o.FrontendPort != 0 && o.APIPort != o.FrontendPort,
		"--api-port and --frontend-port must be two different ports from 1 to 65535")
	require(o.Slots >= 1 && o.Slots <= maxSlots, "--slots=%d is out of range: give 1 to %d", o.Slots, maxSlots)

	require(backendPattern.MatchString(o.Backend) && len(o.Backend) <= 128,
		"--backend=%q is invalid: give up to 128 letters, digits, - and _", o.Backend)
	require(o.Backend != "lbreg-api", "--backend=lbreg-api is the name of lbreg's listener: choose another")
	require(len(validation.IsDNS1123Label(o.Name)) == 0,
		"%q cannot be the registrar's name: set --name to up to 63 lower-case letters, digits and -", o.Name)
	require(len(validation.IsDNS1123Label(o.Namespace)) == 0,
		"--namespace=%q is invalid: give a name such as lbreg-system", o.Namespace)

	require(userPattern.MatchString(o.User), "--user=%q is invalid: give the user that HAProxy runs as", o.User)
	require(o.Chroot == "" || isPath(o.Chroot),
		"--chroot=%q is invalid: give an absolute path of up to %d letters, digits and ._-/", o.Chroot, maxPath)
	require(isPath(o.StateFile),
		"--state-file=%q is invalid: give an absolute path of up to %d letters, digits and ._-/", o.StateFile, maxPath)
	return errors.Join(problems...)
}

func isPath(s string) bool {
	return len(s) <= maxPath && pathPattern.MatchString(s) && path.Clean(s) == s
}

func isHost(s string) bool {
	if ip, err := netip.ParseAddr(s); err == nil {
		return ip.Zone() == "" && !ip.IsUnspecified()
	}
	mistypedIP := strings.Trim(s, "0123456789.") == ""
	return !mistypedIP && len(validation.IsDNS1123Subdomain(s)) == 0
}

func instanceName(host string) string { return host[:min(len(host), maxInstanceName)] }

func parseService(s string) (service *v1alpha1.ServicePort, ok bool) {
	match := servicePattern.FindStringSubmatch(s)
	if match == nil {
		return nil, false
	}
	port := intstr.Parse(match[3])
	ok = port.Type == intstr.String || port.IntVal >= 1 && port.IntVal <= math.MaxUint16
	return &v1alpha1.ServicePort{Namespace: match[1], Name: match[2], Port: port}, ok
}
