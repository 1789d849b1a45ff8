package reconcile

import "sync"

// inBackground starts work, and returns what awaits its result. A panic comes
// out of that call, where it fails one event and not the process.
func inBackground[T any](work func() T) (await func() T) {
	await = sync.OnceValue(work)
	go func() {
		defer func() { _ = recover() }()
		await()
	}()
	return await
}
