package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a server with the bridge's client.
type site struct {
	*testing.T
	server *Server
	url    string
	bus    *bus.Bus
	keeper *bus.Keeper
	stop   func()
}

func start(t *testing.T, dir string) *site {
	t.Helper()
	server, err := Start(t.Context(), "127.0.0.1:0", dir, slog.New(slog.NewTextHandler(t.Output(), nil)))
	check.NoError(t, err)
	s := &site{T: t, server: server, url: "nats://" + server.Address().String()}
	s.bus = natstest.Bus(t, s.url, server.ClientOptions()...)
	s.keeper = s.bus.NewKeeper(bus.Storage{Replicas: 1, MaxBytes: 512 << 20, Room: server.Room})
	s.stop = sync.OnceFunc(func() { s.bus.Close(); server.Stop() })
	t.Cleanup(s.stop)
	return s
}

// control does everything that a change needs on its way to a balancer.
func (s *site) control() error {
	ctx := s.Context()
	if _, err := s.keeper.EnsureControl(ctx); err != nil {
		return err
	}
	release, err := s.bus.Lease(ctx, event.NewID())
	if err != nil {
		return err
	}
	release()
	wake := bus.Wake{Queue: bus.Queues()[0], Event: event.New(event.NewID(), "test", bus.WakeNode, "a", time.Now(), "")}
	return errors.Join(s.bus.NewSnapshotWriter().Write(ctx, &snapshot.Snapshot{}), s.bus.Wake(ctx, wake))
}

func (s *site) log(subject string, size int) error {
	if _, err := s.keeper.EnsureHistory(s.Context()); err != nil {
		return err
	}
	data := strings.Repeat("x", size)
	return s.bus.Log(s.Context(), event.New(event.NewID(), "test", event.NodeAdded, subject, time.Now(), data))
}

func (s *site) awaitLogged(subject string) {
	s.Helper()
	check.Eventually(s, subject+" to be logged", func() error { return s.log(subject, 0) })
}

// subjects returns those of the events in the log, each once.
func subjects(t *testing.T, b *bus.Bus) (list []string) {
	t.Helper()
	check.NoError(t, b.ReadLog(t.Context(), time.Time{}, false, func(stored bus.Stored) error {
		if e, err := bus.Decode(stored.Data); err == nil {
			list = append(list, e.Subject())
		}
		return nil
	}))
	return slices.Compact(list)
}

func (s *site) expectLog(want ...string) {
	s.Helper()
	if got := subjects(s.T, s.bus); !slices.Equal(got, want) {
		s.Errorf("the log has %q, want %q", got, want)
	}
}

func TestDeletedFilesAreRebuilt(t *testing.T) {
	for _, deleted := range []string{".", "jetstream", streamsDir + "/" + bus.EventStream} {
		t.Run(filepath.Base(deleted), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s := start(t, dir)
			s.awaitLogged("before")
			first := s.server.current.Load()
			check.Eventually(t, "the deletion", func() error { return os.RemoveAll(filepath.Join(dir, deleted)) })
			check.Eventually(t, "a restart", func() error {
				if current := s.server.current.Load(); current == first || current == nil {
					return errors.New("there was none")
				}
				return s.control()
			})
			s.awaitLogged("after")
			natstest.Connect(t, s.url)
			passwords, identity := s.server.passwords, s.server.Identity()
			s.stop()

			s = start(t, dir)
			s.expectLog("after")
			if s.server.passwords != passwords || s.server.Identity() != identity {
				t.Error("the passwords or the identity changed")
			}
		})
	}
}

func TestDamagedFilesStopNothing(t *testing.T) {
	t.Parallel()
	original := t.TempDir()
	subscribe := func(s *site) error { return s.bus.Subscribe(s.Context(), "a", []string{event.NodeAdded}, time.Now()) }
	s := start(t, original)
	s.awaitLogged("before")
	check.NoError(t, subscribe(s))
	// Earlier versions kept the queues on disk.
	_, js := natstest.Connect(t, s.url)
	work := must(js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: bus.WorkStream, Subjects: []string{"lbreg.work.>"}, Retention: jetstream.WorkQueuePolicy,
	}))
	must(work.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: bus.Queues()[0].Consumer()}))
	s.stop()

	damages := map[string]func([]byte) []byte{
		"garbage":       func([]byte) []byte { return []byte("\x16\x02\xff\xff\xff garbage") },
		"empty":         func([]byte) []byte { return nil },
		"a changed key": func(data []byte) []byte { return bytes.Replace(data, []byte(`"name"`), []byte(`"nbme"`), 1) },
	}
	check.NoError(t, fs.WalkDir(os.DirFS(original), ".", func(path string, entry fs.DirEntry, err error) error {
		likeTheLog := strings.Contains(path, bus.DeadStream) || strings.Contains(path, bus.InputStream) ||
			strings.Contains(path, bus.CheckpointStream)
		if err != nil || entry.IsDir() || likeTheLog {
			return err
		}
		data := must(os.ReadFile(filepath.Join(original, path)))
		for name, damage := range damages {
			if bytes.Equal(damage(data), data) {
				continue
			}
			t.Run(strings.TrimPrefix(path, streamsDir+"/")+" "+name, func(t *testing.T) {
				dir := t.TempDir()
				check.NoError(t, os.CopyFS(dir, os.DirFS(original)))
				check.NoError(t, os.WriteFile(filepath.Join(dir, path), damage(data), 0o600))
				s := start(t, dir)
				check.NoError(t, errors.Join(s.control(), s.log("after", 0), subscribe(s)))
				if strings.Contains(path, bus.EventStream) && filepath.Ext(path) == ".blk" {
					s.expectLog("after")
				} else {
					s.expectLog("before", "after")
				}
			})
		}
		return nil
	}))
}

func TestOnlyItsOwnPasswordsAreAccepted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, dir)
	passwords := s.server.passwords
	for name, options := range map[string][]nats.Option{
		"no password":       nil,
		"an empty password": {nats.UserInfo(bus.AdminUser, "")},
		"the reader's":      {nats.UserInfo(bus.AdminUser, passwords.Reader)},
	} {
		conn, err := nats.Connect(s.url, append(options, nats.Timeout(time.Minute))...)
		if conn.Close(); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
	if mode := must(os.Stat(filepath.Join(dir, passwordsFile))).Mode(); mode != 0o600 {
		t.Errorf("the passwords have the mode %s", mode)
	}
	for _, url := range []string{s.url, fmt.Sprint("127.0.0.1:", s.server.port)} {
		check.NoError(t, natstest.Bus(t, url).Check(t.Context())) // it finds the password itself
	}
}

func TestTheReaderReadsAndCannotWrite(t *testing.T) {
	t.Parallel()
	s := start(t, t.TempDir())
	check.NoError(t, errors.Join(s.control(), s.log("a", 0), s.bus.RelayReads(t.Context())))
	reader := bus.Access{NatsUser: bus.ReaderUser, NatsPassword: s.server.passwords.Reader}
	natstest.CheckReader(t, s.url, reader, s.bus, s.bus)
}
