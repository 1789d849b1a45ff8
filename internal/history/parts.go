package history

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/lbreg/lbreg/internal/bus"
)

// partFile keeps input parts by hash in temporary files. The parts are appended to a plain file, and only
// their locations are in bbolt, which maps all that it holds into memory.
type partFile struct {
	dir   string
	parts *os.File
	db    *bbolt.DB

	mu sync.Mutex
	// index belongs to a transaction that is always open.
	index *bbolt.Bucket
	count int
	size  int64
}

type location struct{ Offset, Length int64 }

// putsPerCommit bounds the memory that an open transaction holds.
const putsPerCommit = 4096

func newPartFile() (*partFile, error) {
	f := &partFile{}
	if err := f.open(); err != nil {
		f.Close()
		return nil, fmt.Errorf("set TMPDIR to a folder that can be written: %w", err)
	}
	return f, nil
}

func (f *partFile) open() (err error) {
	if f.dir, err = os.MkdirTemp("", "lbreg-inputs-"); err != nil {
		return err
	}
	// Open files outlive their names on Unix, so nothing is left behind if the process is killed.
	defer func() { _ = os.RemoveAll(f.dir) }()
	if f.parts, err = os.Create(filepath.Join(f.dir, "parts")); err != nil {
		return err
	}
	options := &bbolt.Options{NoSync: true, NoGrowSync: true}
	if f.db, err = bbolt.Open(filepath.Join(f.dir, "index"), 0o600, options); err != nil {
		return err
	}
	return f.begin()
}

func (f *partFile) begin() error {
	tx, err := f.db.Begin(true)
	if err == nil {
		f.index, err = tx.CreateBucketIfNotExists([]byte("parts"))
	}
	return err
}

// Close frees the disk space.
func (f *partFile) Close() {
	if f.index != nil {
		_ = f.index.Tx().Rollback()
	}
	if f.db != nil {
		_ = f.db.Close()
	}
	_ = f.parts.Close()
	_ = os.RemoveAll(f.dir)
}

func (f *partFile) put(hash string, part []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, _ := binary.Append(nil, binary.BigEndian, location{f.size, int64(len(part))}) // fixed-size values always encode
	if err := f.index.Put([]byte(hash), at); err != nil {
		return fmt.Errorf("store the input %.80q: %w", hash, err)
	}
	_, err := f.parts.Write(part)
	f.size += int64(len(part))
	if f.count++; err == nil && f.count%putsPerCommit == 0 {
		err = errors.Join(f.index.Tx().Commit(), f.begin())
	}
	if err != nil {
		return fmt.Errorf("set TMPDIR to a folder with more room: %w", err)
	}
	return nil
}

func (f *partFile) find(hash string) (at location, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := binary.Decode(f.index.Get([]byte(hash)), binary.BigEndian, &at)
	return at, err == nil
}

func (f *partFile) has(hash string) bool {
	_, found := f.find(hash)
	return found
}

// InputPart implements [inputs.Store].
func (f *partFile) InputPart(_ context.Context, hash string) ([]byte, error) {
	at, found := f.find(hash)
	if !found {
		return nil, bus.ErrNoPart
	}
	part := make([]byte, at.Length)
	_, err := f.parts.ReadAt(part, at.Offset)
	return part, err
}
