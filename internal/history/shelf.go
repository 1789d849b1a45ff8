package history

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"sync"

	"github.com/lbreg/lbreg/internal/bus"
)

// shelf keeps input parts by hash in a temporary file: a hash table with a
// fixed number of buckets in memory, and their chains on disk.
type shelf struct {
	file *os.File
	seed maphash.Seed

	mu      sync.Mutex
	buckets [1 << 16]extent
	size    int64
	record  []byte
}

// extent is where a record is: the extent of the next in its chain, then the key, then the value.
type extent struct{ Offset, KeyLength, ValueLength int64 }

const extentSize = 24

func newShelf() (*shelf, error) {
	file, err := os.CreateTemp("", "lbreg-inputs-")
	if err != nil {
		return nil, fmt.Errorf("set TMPDIR to a folder that can be written: %w", err)
	}
	_ = os.Remove(file.Name()) // so that it goes however the process ends, where the system allows
	return &shelf{file: file, seed: maphash.MakeSeed()}, nil
}

// Close frees the disk space.
func (s *shelf) Close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

func (s *shelf) bucket(hash string) *extent {
	return &s.buckets[maphash.String(s.seed, hash)%uint64(len(s.buckets))]
}

func (s *shelf) put(hash string, part []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := s.bucket(hash)
	s.record, _ = binary.Append(s.record[:0], binary.BigEndian, head)
	s.record = append(append(s.record, hash...), part...)
	if _, err := s.file.Write(s.record); err != nil {
		return fmt.Errorf("set TMPDIR to a folder with more room: %w", err)
	}
	*head = extent{s.size, int64(len(hash)), int64(len(part))}
	s.size += int64(len(s.record))
	return nil
}

// InputPart implements [inputs.Store].
func (s *shelf) InputPart(_ context.Context, hash string) ([]byte, error) {
	s.mu.Lock()
	at := *s.bucket(hash)
	s.mu.Unlock()
	for at.KeyLength > 0 {
		start := make([]byte, extentSize+at.KeyLength)
		if _, err := s.file.ReadAt(start, at.Offset); err != nil {
			return nil, err
		}
		if string(start[extentSize:]) == hash {
			part := make([]byte, at.ValueLength)
			_, err := s.file.ReadAt(part, at.Offset+int64(len(start)))
			return part, err
		}
		_, _ = binary.Decode(start, binary.BigEndian, &at)
	}
	return nil, bus.ErrNoPart
}

func (s *shelf) has(ctx context.Context, hash string) (bool, error) {
	_, err := s.InputPart(ctx, hash)
	if errors.Is(err, bus.ErrNoPart) {
		return false, nil
	}
	return err == nil, err
}
