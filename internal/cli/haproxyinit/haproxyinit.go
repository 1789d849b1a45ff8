// Package haproxyinit generates the files that connect lbreg to HAProxy.
package haproxyinit

import (
	"cmp"
	"embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lbreg/lbreg/internal/pki"
)

// Where Debian's package puts HAProxy.
const (
	DefaultUser      = "haproxy"
	DefaultChroot    = "/var/lib/haproxy"
	DefaultStateFile = DefaultChroot + "/lbreg.state"
)

const (
	socketName = "lbreg.sock"
	scriptPath = "/etc/haproxy/lbreg/save-state.pl"
)

//go:embed files
var templates embed.FS

// File is one generated file. Those under etc/ go to the same path on each HAProxy host.
type File struct {
	Path    string
	Content []byte
	// Private means that it holds a private key.
	Private bool
}

// Generate returns a whole set-up, with new certificates.
func Generate(o Options) ([]File, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	files, err := hostFiles(o)
	if err != nil {
		return nil, err
	}
	certs, err := pki.New(o.Hosts...)
	if err != nil {
		return nil, fmt.Errorf("create the certificates: %w", err)
	}
	serverPEM := slices.Concat(certs.Server.Cert, certs.Server.Key)
	manifests, err := clusterFiles(o, certs)
	return slices.Concat(files, []File{
		{Path: "etc/haproxy/lbreg/ca.crt", Content: certs.CA},
		{Path: "etc/haproxy/lbreg/server.pem", Content: serverPEM, Private: true},
	}, manifests), err
}

func hostFiles(o Options) ([]File, error) {
	placeholders := placeholders(o)
	var files []File
	for _, f := range []struct{ template, path string }{
		{"lbreg.cfg", "lbreg.cfg"},
		{"backend.cfg", "backend.cfg"},
		{"dropin.conf", "etc/systemd/system/haproxy.service.d/lbreg.conf"},
		{"save-state.service", "etc/systemd/system/haproxy-save-state.service"},
		{"save-state.pl", scriptPath[1:]},
	} {
		template, err := templates.ReadFile("files/" + f.template)
		if err != nil {
			return nil, err
		}
		files = append(files, File{Path: f.path, Content: []byte(placeholders.Replace(string(template)))})
	}
	return files, nil
}

func placeholders(o Options) *strings.Replacer {
	// HAProxy creates the socket before it enters the chroot, and connects to it afterwards.
	socket := path.Join(cmp.Or(o.Chroot, path.Dir(o.StateFile)), socketName)

	bind := ":%d"
	if o.IPv6 || slices.ContainsFunc(o.Hosts, func(host string) bool { return strings.Contains(host, ":") }) {
		bind = "[::]:%d v4v6"
	}
	return strings.NewReplacer(
		"<socket>", socket,
		"<socket-in-chroot>", strings.TrimPrefix(socket, o.Chroot),
		"<user>", o.User,
		"<state-file>", o.StateFile,
		"<save-state>", strings.Join([]string{"/usr/bin/perl", scriptPath, socket, o.StateFile}, " "),
		"<api-bind>", fmt.Sprintf(bind, o.APIPort),
		"<frontend-bind>", fmt.Sprintf(bind, o.FrontendPort),
		"<backend>", o.Backend,
		"<slots>", strconv.Itoa(o.Slots),
	)
}
