package bus

import "crypto/rand"

// OperatorUser may redrive dead letters and call plugins, at the NATS of deploy/knative.
const OperatorUser = "operator"

// SuffixesConfigMap has the second half of each password there.
const SuffixesConfigMap = "lbreg-nats-suffixes"

// SecretOf names the Secret with a user's password.
func SecretOf(user string) string { return "lbreg-nats-" + user }

// NewPassword begins with a letter. NATS parses a variable's value, and would take a leading digit for a number.
func NewPassword() string { return "p" + rand.Text() }
