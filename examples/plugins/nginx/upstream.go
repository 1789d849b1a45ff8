package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lbreg/lbreg/provider"
)

// upstream is one set's file. Lines that a write does not name stay as they are.
type upstream struct {
	name  string
	lines []line
}

type line struct {
	text string
	// server is the address as written, or empty in a comment or blank line.
	server  string
	options []string
	comment string
}

var serverLine = regexp.MustCompile(`^\s*server\s+([^\s;#]+)([^;#]*);(\s*#.*?)?\s*$`)

func parse(name, content string) (*upstream, error) {
	u := &upstream{name: name}
	for text := range strings.Lines(content) {
		l := line{text: strings.TrimSuffix(text, "\n")}
		if match := serverLine.FindStringSubmatch(l.text); match != nil {
			l.server, l.options, l.comment = match[1], strings.Fields(match[2]), match[3]
		} else if rest := strings.TrimSpace(text); rest != "" && rest[0] != '#' {
			return nil, failure(provider.Misconfigured,
				"line %d of %s.conf is not one server or a comment: move it to the upstream block",
				len(u.lines)+1, name)
		}
		u.lines = append(u.lines, l)
	}
	return u, nil
}

func (u *upstream) String() string {
	var content strings.Builder
	for _, l := range u.lines {
		content.WriteString(l.text + "\n")
	}
	return content.String()
}

func (u *upstream) version() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(u.String()))) }

func (u *upstream) set() provider.Set {
	set := provider.Set{Name: u.name, Version: u.version()}
	for _, l := range u.lines {
		if l.server != "" {
			set.Backends = append(set.Backends, l.backend())
		}
	}
	return set
}

// address is the zero value for a host name or a socket.
func (l line) address() netip.AddrPort {
	written, _ := netip.ParseAddrPort(l.server)
	implied, _ := netip.ParseAddrPort(l.server + ":80")
	return cmp.Or(written, implied)
}

func (l line) backend() provider.Backend {
	b := provider.Backend{
		Name: l.server, Address: l.address().Addr(), Port: l.address().Port(), Weight: 1,
		Drain: slices.Contains(l.options, "down"), Standby: slices.Contains(l.options, "backup"),
	}
	for _, option := range l.options {
		if weight, found := strings.CutPrefix(option, "weight="); found {
			b.Weight, _ = strconv.Atoi(weight)
		}
	}
	return b
}

// with drains by "down": after the reload, the old workers finish their requests.
func (l line) with(b provider.Backend) line {
	managed := func(option string) bool { return option == "down" || strings.HasPrefix(option, "weight=") }
	l.options = slices.DeleteFunc(slices.Clone(l.options), managed)
	l.options = append(l.options, "weight="+strconv.Itoa(b.Weight))
	if b.Drain {
		l.options = append(l.options, "down")
	}
	l.text = fmt.Sprintf("server %s %s;%s", l.server, strings.Join(l.options, " "), l.comment)
	return l
}

func (u *upstream) apply(w provider.Write) {
	for _, b := range w.Remove {
		u.lines = slices.DeleteFunc(u.lines, func(l line) bool { return l.server != "" && l.server == b.Name })
	}
	for _, b := range w.Update {
		if i := slices.IndexFunc(u.lines, func(l line) bool { return l.server != "" && l.server == b.Name }); i >= 0 {
			u.lines[i] = u.lines[i].with(b)
		}
	}
	for _, b := range w.Add {
		address := netip.AddrPortFrom(b.Address, b.Port)
		if !slices.ContainsFunc(u.lines, func(l line) bool { return l.address() == address }) {
			u.lines = append(u.lines, line{server: address.String()}.with(b))
		}
	}
}
