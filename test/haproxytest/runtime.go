package haproxytest

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

const commandTimeout = 10 * time.Second

// Command sends one line to the Runtime API, as an operator would, and returns
// the trimmed reply. It shares no code with the provider that it helps to test.
func (h *HAProxy) Command(ctx context.Context, line string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", h.path(socketFile))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(commandTimeout)); err != nil {
		return "", err
	}
	if _, err := fmt.Fprintln(conn, line); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return strings.TrimSpace(string(reply)), err
}

// Server is a row of HAProxy's statistics page.
type Server struct {
	Name, Address string
	// Status is UP, DOWN, DRAIN, MAINT or "no check", less any "1/3" after it.
	Status string
	// Sessions are open now.
	Sessions int
}

// Servers lists a backend's servers, oldest first.
func (h *HAProxy) Servers(ctx context.Context, backend string) ([]Server, error) {
	reply, err := h.Command(ctx, "show stat "+backend+" 4 -1")
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(reply)).ReadAll()
	if err != nil || !strings.HasPrefix(reply, "# pxname,") {
		return nil, fmt.Errorf("statistics of backend %q: %.100q", backend, reply)
	}
	var servers []Server
	for _, row := range rows[1:] {
		field := func(name string) string { return row[slices.Index(rows[0], name)] }
		sessions, err := strconv.Atoi(field("scur"))
		if err != nil {
			return nil, err
		}
		status := strings.TrimRight(field("status"), " -/0123456789")
		servers = append(servers,
			Server{Name: field("svname"), Address: field("addr"), Status: status, Sessions: sessions})
	}
	return servers, nil
}
