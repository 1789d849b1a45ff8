package history

import "k8s.io/utils/lru"

// recentIDs is how far apart an event and its repeat may be. A writer resends only its last few batches.
const recentIDs = 1 << 14

// withoutRepeats drops an event whose id it has already seen. A writer resends what NATS did not acknowledge,
// and NATS itself drops a repeat only for two minutes.
func withoutRepeats(visit func(Entry) error) func(Entry) error {
	seen := lru.New(recentIDs)
	return func(e Entry) error {
		if _, repeated := seen.Get(e.ID); repeated {
			return nil
		}
		seen.Add(e.ID, struct{}{})
		return visit(e)
	}
}
