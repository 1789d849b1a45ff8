package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/bus"
)

// The layout of JetStream's store.
const (
	streamsDir   = "jetstream/" + server.DEFAULT_GLOBAL_ACCOUNT + "/streams"
	messagesDir  = "msgs"
	consumersDir = "obs"
)

var historyStreams = []string{bus.EventStream, bus.InputStream, bus.DeadStream, bus.CheckpointStream}

// storeProblem returns why a running server no longer writes the history to the folder.
func (s *Server) storeProblem(running *server.Server) error {
	if !s.folder.locked() {
		return errors.New("the data folder was deleted")
	}
	for _, problem := range running.Healthz(&server.HealthzOptions{Details: true}).Errors {
		// The other errors are about streams that the bridge has yet to create.
		if strings.Contains(problem.Error, "write error") {
			return errors.New(problem.Error)
		}
	}
	for _, name := range historyStreams {
		missing := func() bool {
			_, err := os.Stat(s.folder.path(streamsDir, name, messagesDir))
			return errors.Is(err, fs.ErrNotExist)
		}
		// The second look excludes a stream that was created meanwhile.
		if missing() && hasStream(running, name) && missing() {
			return fmt.Errorf("the files of the stream %s were deleted", name)
		}
	}
	return nil
}

func hasStream(running *server.Server, name string) bool {
	info, err := running.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	named := func(stream server.StreamDetail) bool { return stream.Name == name }
	return err == nil && slices.ContainsFunc(info.AccountDetails, func(account *server.AccountDetail) bool {
		return slices.ContainsFunc(account.Streams, named)
	})
}

// removeDamaged deletes the files that kept a server from loading a stream or a consumer, and reports
// whether there were any. A history stream keeps its messages, which JetStream finds when it is created again.
func (s *Server) removeDamaged(ctx context.Context, running *server.Server) (removed bool) {
	streams, _ := os.ReadDir(s.folder.path(streamsDir))
	if len(streams) == 0 {
		return false
	}
	conn, err := nats.Connect("", nats.InProcessServer(running), nats.UserInfo(bus.AdminUser, s.passwords.Admin))
	if err != nil {
		return false
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return false
	}
	for _, stream := range streams {
		for _, path := range damagedFiles(ctx, js, s.folder.path(streamsDir, stream.Name())) {
			if _, err := os.Lstat(path); err == nil {
				s.log.WarnContext(ctx, "deleting a file that NATS cannot load", "path", path)
				removed = os.RemoveAll(path) == nil || removed
			}
		}
	}
	return removed
}

func damagedFiles(ctx context.Context, js jetstream.JetStream, dir string) (paths []string) {
	// A timeout proves nothing about the files.
	refused := func(err error) bool {
		var refusal jetstream.JetStreamError
		return errors.As(err, &refusal) && refusal.APIError() != nil
	}
	name, consumers := filepath.Base(dir), filepath.Join(dir, consumersDir)
	switch _, err := js.Stream(ctx, name); {
	case refused(err) && (name == bus.WorkStream || name == bus.StateStream):
		return []string{dir}
	case refused(err):
		meta, sum := filepath.Join(dir, server.JetStreamMetaFile), filepath.Join(dir, server.JetStreamMetaFileSum)
		return []string{meta, sum, consumers}
	}
	entries, _ := os.ReadDir(consumers)
	for _, consumer := range entries {
		// Consumer refuses a push consumer without asking NATS, which does not count as damage.
		if _, err := js.Consumer(ctx, name, consumer.Name()); refused(err) {
			paths = append(paths, filepath.Join(consumers, consumer.Name()))
		}
	}
	return paths
}
