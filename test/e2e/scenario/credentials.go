package scenario

import (
	"bytes"
	"crypto/rand"
	"encoding/pem"

	"github.com/youmark/pkcs8"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
)

// Credentials is about API keys.
var Credentials = []Scenario{conditionNamesWhatIsWrongWithTheKey, rotatedKeyNeedsNoRestart}

func conditionNamesWhatIsWrongWithTheKey(w *World) {
	passphrase := []byte(rand.Text())
	der, err := pkcs8.MarshalPrivateKey(ocisim.DefaultKey().Private, passphrase, nil)
	w.Must(err)
	encrypted := pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der})

	w.AddNode(1)
	w.Register(Web, func(s *Spec) {
		s.APIKey.PrivateKey.SecretKeyRef.Name = "mine"
		s.APIKey.Passphrase = &v1alpha1.SecretValue{
			SecretKeyRef: v1alpha1.SecretKeyRef{Name: "mine", Key: "passphrase", Optional: new(true)},
		}
	})
	w.Start()
	w.AwaitCondition(Web, "Ready=False CredentialsInvalid", rig.Namespace+"/mine does not exist")
	for _, step := range []struct {
		data  map[string][]byte
		cause string
	}{
		{map[string][]byte{"other.pem": encrypted}, `no key "key.pem" (it has: other.pem)`},
		{map[string][]byte{rig.KeyField: bytes.ReplaceAll(encrypted, []byte("\n"), []byte(" "))},
			"PEM data was not found"},
		{map[string][]byte{rig.KeyField: ocisim.NewKey().PEM}, "401"},
		{map[string][]byte{rig.KeyField: encrypted}, "check apiKey.passphrase"},
		{map[string][]byte{rig.KeyField: encrypted, "passphrase": []byte(rand.Text())}, "check apiKey.passphrase"},
	} {
		w.PutSecret(rig.Namespace, "mine", step.data)
		w.RequestSync(Web)
		w.AwaitCondition(Web, "Ready=False CredentialsInvalid", step.cause)
	}
	w.AwaitCondition(Web, "Stalled=True CredentialsInvalid")

	w.PutSecret(rig.Namespace, "mine", map[string][]byte{
		rig.KeyField: bytes.ReplaceAll(encrypted, []byte("\n"), []byte("\r\n")),
		"passphrase": append(passphrase, "\r\n"...),
	})
	w.RequestSync(Web)
	w.AwaitNodes(1)
	w.AwaitSynced(Web)
}

func rotatedKeyNeedsNoRestart(w *World) {
	old, fresh := ocisim.DefaultKey(), ocisim.NewKey()
	fresh.User, fresh.Tenancy = old.User, old.Tenancy
	w.Serve(1, func(s *Spec) { s.APIKey.Fingerprint = old.Fingerprint })

	w.Rig.Sim.AddKey(fresh)
	w.Rig.Sim.RevokeKey(old)
	w.AddNode(2)
	w.AwaitCondition(Web, "Ready=False CredentialsInvalid", "401")

	w.PutSecret(rig.Namespace, rig.KeySecret, map[string][]byte{rig.KeyField: fresh.PEM})
	w.AwaitNodes(1, 2)
	w.AwaitSynced(Web)
	w.AwaitCondition(Web, "Degraded=True FingerprintMismatch", fresh.Fingerprint)
}
