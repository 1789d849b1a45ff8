package v1alpha1

import (
	"crypto/sha256"
	"fmt"
)

// SyncRequest returns the value of [SyncAnnotation]. Only a change of it matters, so a long value
// is replaced by its hash. An annotation can have 256 KiB, which is too much to copy into records.
func (r *LBRegistrar) SyncRequest() string {
	const maxLength = 128
	value := r.Annotations[SyncAnnotation]
	if len(value) > maxLength {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(value)))
	}
	return value
}
