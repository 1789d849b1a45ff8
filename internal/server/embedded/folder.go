package embedded

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/lbreg/lbreg/internal/bus"
)

const (
	lockFile      = "lock"
	hostFile      = "identity"
	passwordsFile = "passwords.json"
	probeFile     = "probe"

	// minFree is the free space that the history needs to start or resume.
	minFree = 4 << 20
)

var errInUse = errors.New("another lbreg is using the data folder")

// diskFaults are the errors that a correct LBREG_DATA_DIR can have.
var diskFaults = []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO}

// folder is the data folder. It keeps the contents of its small files, to write them again after a loss.
type folder struct {
	dir  string
	lock *flock.Flock
	// held is the lock file as it was when it was locked.
	held      fs.FileInfo
	host      string
	identity  string
	passwords bus.Passwords
}

func openFolder(dir string, replica bool) (*folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir}
	f.lock = flock.New(f.path(lockFile))
	err = f.takeLock()
	isDiskFault := slices.ContainsFunc(diskFaults, func(fault error) bool { return errors.Is(err, fault) })
	switch {
	case errors.Is(err, errInUse) && replica:
	case errors.Is(err, errInUse):
		return nil, fmt.Errorf("another lbreg is using %s: stop it first", dir)
	case err != nil && !isDiskFault:
		return nil, fmt.Errorf("set LBREG_DATA_DIR to a folder that can be written: %w", err)
	}

	stored, _ := os.ReadFile(f.path(passwordsFile))
	if json.Unmarshal(stored, &f.passwords) != nil || f.passwords.Admin == "" || f.passwords.Reader == "" {
		f.passwords = bus.Passwords{Admin: rand.Text(), Reader: rand.Text()}
	}
	// The first host's name is stored, because each pod has a different one. A replica keeps its
	// pod's name, by which commands find the leader.
	f.host, _ = os.Hostname()
	if stored, _ := os.ReadFile(f.path(hostFile)); len(stored) > 0 && !replica {
		f.host = string(stored)
	}
	// The lock proves that the last process has ended, so this one may take over its Lease at once.
	// The path is part of the name, because a copy of the folder belongs to another process.
	if f.locked() || replica {
		f.identity = fmt.Sprintf("%s_%.5x", f.host, sha256.Sum256([]byte(f.path(hostFile))))
	}
	return f, nil
}

func (f *folder) path(names ...string) string { return filepath.Join(f.dir, filepath.Join(names...)) }

func (f *folder) close() { _ = f.lock.Unlock() }

// locked reports whether this process holds the lock file that is in the folder now.
func (f *folder) locked() bool {
	present, err := os.Stat(f.lock.Path())
	return f.lock.Locked() && err == nil && os.SameFile(f.held, present)
}

// takeLock keeps a second server from corrupting the store.
func (f *folder) takeLock() error {
	if f.locked() {
		return nil
	}
	f.close()
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	locked, err := f.lock.TryLock()
	if err != nil || !locked {
		return cmp.Or(err, errInUse)
	}
	f.held, err = os.Stat(f.lock.Path())
	return err
}

// prepare restores the folder, tests that it can be written, and returns how many bytes the history may take.
func (f *folder) prepare() (room int64, err error) {
	if err := f.takeLock(); err != nil {
		return 0, err
	}
	passwords, err := json.Marshal(f.passwords)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(f.store(passwordsFile, passwords), f.store(hostFile, []byte(f.host))); err != nil {
		return 0, err
	}
	var volume syscall.Statfs_t
	if err := syscall.Statfs(f.dir, &volume); err != nil {
		return 0, err
	}
	free := int64(volume.Bavail) * int64(volume.Bsize) //nolint:unconvert // the types differ between systems
	if free < minFree {
		return 0, fmt.Errorf("the volume of %s is full: free some space, or enlarge it", f.dir)
	}
	if err := errors.Join(f.store(probeFile, []byte(rand.Text())), os.Remove(f.path(probeFile))); err != nil {
		return 0, err
	}
	// JetStream frees space a block at a time, and the checkpoint and the dead letters need some too.
	return (free + f.used()) / 2, nil
}

// store replaces a file atomically, unless it has that content. Only its owner may read it.
func (f *folder) store(name string, data []byte) error {
	path := f.path(name)
	if stored, _ := os.ReadFile(path); bytes.Equal(stored, data) {
		// The kubelet makes a volume's files readable by its fsGroup. The owner may have changed, too.
		_ = os.Chmod(path, 0o600)
		return nil
	}
	file, err := os.CreateTemp(f.dir, name+".")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (f *folder) used() (bytes int64) {
	_ = filepath.Walk(f.path(streamsDir), func(_ string, info fs.FileInfo, _ error) error {
		if info != nil && !info.IsDir() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
