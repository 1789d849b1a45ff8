package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/lbreg/lbreg/provider"
)

type nginx struct {
	// Dir has a file SET.conf for each set.
	Dir string `json:"dir"`
	// Reload must fail if the configuration is invalid, as nginx -s reload does.
	Reload []string `json:"reload"`
	// PIDFile has the master's process id. A reload is confirmed by watching its workers.
	PIDFile string `json:"pidFile"`

	mu sync.Mutex
}

var setName = regexp.MustCompile(`^\w[\w.:-]{0,127}$`)

func (n *nginx) file(set string) string { return filepath.Join(n.Dir, set+".conf") }

// marker exists while the files may say something that nginx has not loaded.
func (n *nginx) marker() string { return filepath.Join(n.Dir, ".reload") }

// load returns nil for a set that has no file.
func (n *nginx) load(set string) (*upstream, error) {
	if !setName.MatchString(set) {
		return nil, nil
	}
	content, err := os.ReadFile(n.file(set))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return parse(set, string(content))
}

// Read first finishes a write that a crash interrupted, so that the files show what nginx serves.
func (n *nginx) Read(ctx context.Context, sets []string) (state provider.State, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, err := os.Stat(n.marker()); err == nil {
		if err := n.reload(ctx); err != nil {
			return state, err
		}
	}
	for _, set := range sets {
		u, err := n.load(set)
		if err != nil {
			return provider.State{}, err
		}
		if u != nil {
			state.Sets = append(state.Sets, u.set())
		}
	}
	if len(state.Sets) < len(sets) {
		files, _ := fs.Glob(os.DirFS(n.Dir), "*.conf") // only a bad pattern fails
		for _, file := range files {
			state.Existing = append(state.Existing, strings.TrimSuffix(file, ".conf"))
		}
	}
	return state, ctx.Err()
}

func (n *nginx) Write(ctx context.Context, w provider.Write) (none provider.Receipt, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	u, err := n.load(w.Set)
	switch {
	case err != nil || ctx.Err() != nil:
		return none, errors.Join(err, ctx.Err())
	case u == nil:
		return none, failure(provider.NotFound, "%s has no file for the set %.130q", n.Dir, w.Set)
	case w.Version != "" && w.Version != u.version():
		return none, failure(provider.Conflict, "%s has changed since it was read", n.file(w.Set))
	}
	before := u.String()
	u.apply(w)
	if err := os.WriteFile(n.marker(), nil, 0o600); err != nil {
		return none, failure(provider.Failed, "%v", err)
	}
	if err := n.replace(w.Set, u.String()); err != nil {
		return none, err
	}
	if err := n.reload(ctx); err != nil {
		// The marker stays: a command that failed may still have reloaded.
		return none, errors.Join(err, n.replace(w.Set, before))
	}
	return none, nil
}

func (*nginx) Progress(context.Context, string) (provider.Progress, error) {
	return provider.Progress{}, failure(provider.NotFound, "a write to nginx is done when it returns")
}

// replace never leaves half a file for nginx to load.
func (n *nginx) replace(set, content string) error {
	draft, err := os.OpenFile(filepath.Join(n.Dir, ".draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), n.file(set))
}

func failure(code provider.Code, format string, args ...any) error {
	return &provider.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
