package haproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"
)

const (
	replyTimeout = 5 * time.Second
	// Statistics take about 400 bytes per server.
	maxReply = 32 << 20
)

var errMasterSocket = errors.New("master socket")

// session is one connection in interactive mode, where a prompt ends every
// reply. It stays with one worker, even after a reload.
type session struct {
	socket  *socket
	conn    net.Conn
	replies *bufio.Scanner
	worker  worker
	// lastReload is the watcher's, or nil.
	lastReload map[string]slotsAfterReload
}

// line is commands that are sent on one line. HAProxy runs a line only once it
// has all of it, so a lost connection does not leave a server half changed.
type line []string

func (s *socket) open(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	conn, err := s.dial(ctx, s.network, s.address)
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	opened := &session{socket: s, conn: conn, replies: bufio.NewScanner(conn)}
	opened.replies.Buffer(nil, maxReply)
	opened.replies.Split(splitAtPrompt)
	if _, err = opened.ask(ctx, "prompt"); err == nil {
		err = opened.identify(ctx)
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}

func splitAtPrompt(data []byte, _ bool) (advance int, reply []byte, err error) {
	const prompt = "\n> "
	if reply, _, found := bytes.Cut(data, []byte(prompt)); found {
		return len(reply) + len(prompt), reply, nil
	}
	if bytes.HasSuffix(data, []byte("master> ")) {
		return 0, nil, errMasterSocket
	}
	return 0, nil, nil
}

func (s *session) close() { _ = s.conn.Close() }

// ask sends the commands at once, and returns a reply for each.
func (s *session) ask(ctx context.Context, commands ...string) ([]string, error) {
	return s.exchange(ctx, strings.Join(commands, "\n"), len(commands))
}

// run sends changes at once. It returns each line's first refusal, or nil. A
// refusal does not stop the commands after it.
func (s *session) run(ctx context.Context, lines []line) (refusals []error, err error) {
	joined, commands := make([]string, len(lines)), 0
	for i, l := range lines {
		joined[i], commands = strings.Join(l, ";"), commands+len(l)
	}
	replies, err := s.exchange(ctx, strings.Join(joined, "\n"), commands)
	if err != nil {
		return nil, err
	}
	refusals = make([]error, len(lines))
	for i, l := range lines {
		for j, command := range l {
			if refusals[i] == nil && !succeeded(command, replies[j]) {
				refusals[i] = refusal(command, replies[j])
			}
		}
		replies = replies[len(l):]
	}
	return refusals, nil
}

// exchange closes the session if it fails, since later replies would be out of step.
func (s *session) exchange(ctx context.Context, request string, count int) ([]string, error) {
	if count == 0 {
		return nil, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, s.socket.explain(ctx, err)
	}
	defer context.AfterFunc(ctx, s.close)()
	// HAProxy stops reading while its replies are unread, so the two must overlap.
	// A failed write also fails the read, and only the read gives a TLS alert.
	go func() { _, _ = io.WriteString(s.conn, request+"\n") }()

	replies := make([]string, count)
	for i := range replies {
		_ = s.conn.SetReadDeadline(time.Now().Add(replyTimeout)) // if it is closed, the read says so
		if !s.replies.Scan() {
			s.close()
			return nil, s.socket.explain(ctx, cmp.Or(s.replies.Err(), io.ErrUnexpectedEOF))
		}
		replies[i] = s.replies.Text()
	}
	return replies, nil
}
