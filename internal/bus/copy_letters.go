package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// letterCopier copies dead letters, and deletes those that were redriven on the other replica.
type letterCopier struct {
	from, to *Bus
	// shared has the letters that both were seen to have. If one goes from either side, it was redriven.
	shared map[digest]bool
	// versions are those of the two streams when they were last compared.
	versions [2]letterVersion
}

// letterVersion changes when a letter is parked or deleted.
type letterVersion struct{ created, last, count uint64 }

func (l *letterCopier) copy(ctx context.Context) error {
	var versions [2]letterVersion
	var dead jetstream.Stream
	for i, b := range []*Bus{l.from, l.to} {
		var err error
		if dead, err = b.js.Stream(ctx, DeadStream); err != nil {
			return fmt.Errorf("open %s: %w", DeadStream, err)
		}
		info := dead.CachedInfo()
		versions[i] = letterVersion{uint64(info.Created.UnixNano()), info.State.LastSeq, info.State.Msgs}
		if versions[i].created != l.versions[i].created {
			l.shared = nil // letters that were lost were not redriven
		}
	}
	if versions == l.versions {
		return nil
	}
	theirs, theirErr := l.from.storedLetters(ctx)
	ours, ourErr := l.to.storedLetters(ctx)
	if err := errors.Join(theirErr, ourErr); err != nil {
		return err
	}
	shared, held := map[digest]bool{}, map[digest]bool{}
	for _, letter := range ours {
		held[digestOf(letter.Data)] = true
	}
	for _, letter := range theirs {
		id := digestOf(letter.Data)
		if shared[id] = true; !held[id] && !l.shared[id] {
			if _, err := l.to.js.PublishMsg(ctx, copyOf(letter)); err != nil {
				return fmt.Errorf("store a copy in %s: %w", DeadStream, err)
			}
		}
	}
	for _, letter := range ours {
		if id := digestOf(letter.Data); l.shared[id] && !shared[id] {
			if err := dead.DeleteMsg(ctx, letter.Sequence); err != nil {
				return fmt.Errorf("delete a dead letter that was redriven: %w", err)
			}
		}
	}
	l.shared, l.versions = shared, versions
	return nil
}
