package bus

import (
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// The sizes of streams on an account that requires one. Elsewhere they have none, because NATS reserves the space.
const (
	controlBytes = 64 << 20
	leaseBytes   = 4 << 20
)

var (
	errNoMemory      = &jetstream.APIError{ErrorCode: 10028}
	errNeedsMaxBytes = &jetstream.APIError{ErrorCode: 10113}
	// errNoPeers is how a NATS cluster refuses a stream that none of its servers has room for.
	errNoPeers = &jetstream.APIError{ErrorCode: 10005}
)

// asAllowed calls apply with the given storage and no size, and then with what the server insists on.
// NATS's Helm chart turns memory storage off, and an account can require a size of every stream.
func asAllowed(
	storage jetstream.StorageType, size int64, apply func(storage jetstream.StorageType, maxBytes int64) error,
) error {
	for maxBytes := int64(0); ; {
		switch err := apply(storage, maxBytes); {
		case maxBytes == 0 && size > 0 && errors.Is(err, errNeedsMaxBytes):
			maxBytes = size
		case storage == jetstream.MemoryStorage && (errors.Is(err, errNoMemory) || errors.Is(err, errNoPeers)):
			storage = jetstream.FileStorage
		default:
			return err
		}
	}
}
