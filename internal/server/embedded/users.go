package embedded

import (
	"crypto/subtle"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lbreg/lbreg/internal/bus"
)

// users authenticates clients. With a plain list, the server would warn that random passwords are not hashed.
type users struct {
	bus.Passwords
	sharedReader *atomic.Pointer[string]
}

// Check implements [server.Authentication].
func (u users) Check(client server.ClientAuthentication) bool {
	given := client.GetOpts()
	is := func(name, password string) bool {
		return given.Username == name && subtle.ConstantTimeCompare([]byte(given.Password), []byte(password)) == 1
	}
	if shared := u.sharedReader.Load(); is(bus.ReaderUser, u.Reader) || shared != nil && is(bus.ReaderUser, *shared) {
		client.RegisterUser(&server.User{Username: bus.ReaderUser, Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{bus.ReaderPublish}},
			Subscribe: &server.SubjectPermission{Allow: []string{bus.ReaderSubscribe}},
		}})
		return true
	}
	return is(bus.AdminUser, u.Admin)
}
