package server

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// lastingIdentity names whichever process has the data folder. Its lock proves
// that the last one has gone, so a restart need not wait out its own old Lease.
// The first host's name is stored because each pod has another; the path is
// there because a copy of the folder is not the same process.
func lastingIdentity(dir string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, "identity"))
	if err != nil {
		return "", err
	}
	host, _ := os.Hostname()
	if stored, err := os.ReadFile(path); err == nil && len(stored) > 0 {
		host = string(stored)
	} else if err := os.WriteFile(path, []byte(host), 0o600); err != nil {
		return "", fmt.Errorf("set LBREG_DATA_DIR to a folder that can be written: %w", err)
	}
	return fmt.Sprintf("%s_%.5x", host, sha256.Sum256([]byte(path))), nil
}
