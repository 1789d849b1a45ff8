package ocisim

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"
)

const maxTokenLength = 64

func (b *Balancer) putSet(req *request) answer {
	token, digest := req.Header.Get("Opc-Retry-Token"), sha256.Sum256(req.body)
	earlier := b.tokens[token]
	if earlier != nil && earlier.Set == req.call.Set && earlier.digest == digest {
		return b.acknowledge(earlier)
	}

	write := &Write{
		Balancer:   b.ID,
		Set:        req.call.Set,
		Token:      token,
		RequestID:  req.call.RequestID,
		Outcome:    Rejected,
		Overlapped: len(b.queue) > 0,
	}
	b.sim.writes = append(b.sim.writes, write)
	u, rejection := b.admit(req, write)
	if rejection != nil {
		write.Finished, write.Status = time.Now(), rejection.status
		return *rejection
	}

	write.Outcome, write.Status, write.Accepted = Pending, http.StatusNoContent, time.Now()
	write.WorkID = ocid(string(b.product)+"workrequest", fmt.Sprintf("w%d", len(b.sim.writes)))
	w := &work{Write: write, update: u, digest: digest, failure: b.injectedFailure(u)}
	b.enqueue(w)
	return b.acknowledge(w)
}

// admit decodes a write and decides whether to accept it.
func (b *Balancer) admit(req *request, write *Write) (update, *answer) {
	s := b.sets[write.Set]
	if s == nil {
		return update{}, new(standardFailure(http.StatusNotFound))
	}
	u, err := decodeUpdate(b.product, req.body, s.backends)
	write.Before, write.After, write.Wanted = s.backends, s.backends, u.backends

	switch ifMatch := req.Header.Get("If-Match"); {
	case err != nil:
		return u, invalid("Unable to process JSON input: %v.", err)
	case len(write.Token) > maxTokenLength:
		return u, invalid("opc-retry-token is longer than %d characters.", maxTokenLength)
	case b.tokens[write.Token] != nil:
		return u, new(failure(http.StatusConflict, "InvalidatedRetryToken",
			"The retry token was used for another request."))
	case b.product == nlb && write.Overlapped:
		return u, new(failure(http.StatusConflict, "Conflict",
			"Invalid State Transition of NLB lifeCycle state from Updating to Updating"))
	case ifMatch != "" && ifMatch != b.etag(s):
		return u, new(standardFailure(http.StatusPreconditionFailed))
	}
	return u, b.validate(s, u)
}

func (b *Balancer) acknowledge(w *work) answer {
	if len(b.take(func(f *fault) bool { return f.dropAnswer })) > 0 {
		return noAnswer
	}
	return answer{status: w.Status, workID: w.WorkID}
}
