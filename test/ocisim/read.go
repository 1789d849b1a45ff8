package ocisim

import (
	"cmp"
	"net/http"
	"strconv"
)

const pageSize = 50

func (b *Balancer) getBalancer(*request) answer {
	body := balancerBody{
		ID:            b.ID,
		CompartmentID: compartmentID,
		State:         "ACTIVE",
		Created:       b.created.UTC(),
		Listeners:     map[string]listenerBody{},
		Sets:          map[string]setBody{},
	}
	if b.product == nlb {
		body.Updated = b.updated.UTC()
	}
	switch {
	case b.product == nlb && len(b.queue) > 0:
		body.State = "UPDATING"
	case b.failed:
		body.State = "FAILED"
	}
	for name, s := range b.sets {
		body.Sets[name] = setBody{b.product, *s}
		for _, protocol := range s.listeners {
			listener := name + "-" + protocol
			body.Listeners[listener] = listenerBody{Name: listener, DefaultSet: name, Protocol: protocol}
		}
	}
	return answer{status: http.StatusOK, body: body, etag: strconv.Itoa(b.revision)}
}

func (b *Balancer) getSet(req *request) answer {
	s := b.sets[req.call.Set]
	if s == nil {
		return standardFailure(http.StatusNotFound)
	}
	return answer{status: http.StatusOK, body: setBody{b.product, *s}, etag: b.etag(s)}
}

func (b *Balancer) listWork(req *request) answer {
	start, err := strconv.Atoi(cmp.Or(req.URL.Query().Get("page"), "0"))
	if err != nil || start < 0 {
		return standardFailure(http.StatusBadRequest)
	}
	end, page := min(start+pageSize, len(b.history)), []lbWorkBody{}
	for i := start; i < end; i++ {
		w := b.history[len(b.history)-1-i]
		if b.oldestWorkFirst {
			w = b.history[i]
		}
		page = append(page, b.lbWorkBody(w))
	}
	a := answer{status: http.StatusOK, body: page}
	if end < len(b.history) {
		a.nextPage = strconv.Itoa(end)
	}
	return a
}

func (b *Balancer) getWork(req *request) answer {
	if b.product == lb {
		return answer{status: http.StatusOK, body: b.lbWorkBody(req.work)}
	}
	return answer{status: http.StatusOK, body: nlbWorkBody{req.work.body(), "UPDATE_BACKENDSET", b.stateOf(req.work)}}
}

func (b *Balancer) listWorkErrors(req *request) answer {
	if req.URL.Query().Get("compartmentId") != compartmentID {
		return failure(http.StatusBadRequest, "MissingParameter", "compartmentId must be that of the work request.")
	}
	body := nlbWorkErrors{Items: []errorBody{}}
	if w := req.work; w.Outcome == Failed {
		code := "InternalServerError"
		if w.failure.cause == BadInput {
			code = "InvalidParameter"
		}
		body.Items = append(body.Items, errorBody{code, w.failure.message})
	}
	return answer{status: http.StatusOK, body: body}
}

func (b *Balancer) lbWorkBody(w *work) lbWorkBody {
	body := lbWorkBody{w.body(), b.ID, "UpdateBackendSet", b.stateOf(w), []lbWorkError{}}
	if w.Outcome == Failed {
		body.Errors = append(body.Errors, lbWorkError{string(w.failure.cause), w.failure.message})
	}
	return body
}

func (w *work) body() workBody {
	return workBody{
		ID: w.WorkID, CompartmentID: compartmentID, Accepted: w.shownAccepted.UTC(), Finished: w.shownFinished.UTC(),
	}
}

func (b *Balancer) stateOf(w *work) string {
	switch {
	case w.Outcome == Succeeded:
		return "SUCCEEDED"
	case w.Outcome == Failed:
		return "FAILED"
	case w == b.queue[0]:
		return "IN_PROGRESS"
	default:
		return "ACCEPTED"
	}
}
