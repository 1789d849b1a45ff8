package ocisim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// request is a call on its way to a handler.
type request struct {
	*http.Request
	call     *Call
	body     []byte
	balancer *Balancer // nil if the path names none that exists
	work     *work     // nil unless the path names one
}

// answer is a reply, encoded once the lock is released.
type answer struct {
	status   int
	body     any
	etag     string
	workID   string
	nextPage string
}

// noAnswer cuts the connection.
var noAnswer = answer{}

func failure(status int, code, format string, args ...any) answer {
	return answer{status: status, body: errorBody{Code: code, Message: fmt.Sprintf(format, args...)}}
}

// standardFailure is OCI's usual answer with an HTTP status.
func standardFailure(status int) answer {
	switch status {
	case http.StatusBadRequest:
		return failure(status, "InvalidParameter", "A parameter is invalid.")
	case http.StatusUnauthorized:
		return failure(status, "NotAuthenticated",
			"The required information to complete authentication was not provided or was incorrect.")
	case http.StatusNotFound:
		return failure(status, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found.")
	case http.StatusConflict:
		return failure(status, "IncorrectState", "The resource is being modified.")
	case http.StatusPreconditionFailed:
		return failure(status, "NoEtagMatch", "The ETag does not match that of the resource.")
	case http.StatusTooManyRequests:
		return failure(status, "TooManyRequests", "Too many requests for the tenant.")
	default:
		return failure(status, "InternalServerError", "%s.", http.StatusText(status))
	}
}

// handler runs under the lock, for an authentic call to a balancer that exists.
type handler func(*Balancer, *request) answer

func (s *Sim) routes() *http.ServeMux {
	mux := http.NewServeMux()
	route := func(p product, pattern string, kind Kind, h handler) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			req := s.receive(p, kind, r)
			s.reply(w, req.call, s.process(req, h))
		})
	}
	for p, path := range map[product]string{
		lb:  "/20170115/loadBalancers/{balancer}",
		nlb: "/20200501/networkLoadBalancers/{balancer}",
	} {
		route(p, "GET "+path, GetBalancer, (*Balancer).getBalancer)
		route(p, "GET "+path+"/backendSets/{set}", GetSet, (*Balancer).getSet)
		route(p, "PUT "+path+"/backendSets/{set}", PutSet, (*Balancer).putSet)
		route(p, "GET "+path+"/backendSets/{set}/health", GetHealth, (*Balancer).getHealth)
		route(p, "GET "+path+"/backendSets/{set}/backends/{backend}/health", GetChecks, (*Balancer).getChecks)
	}
	route(lb, "GET /20170115/loadBalancers/{balancer}/workRequests", ListWork, (*Balancer).listWork)
	route(lb, "GET /20170115/loadBalancerWorkRequests/{work}", GetWork, (*Balancer).getWork)
	route(nlb, "GET /20200501/workRequests/{work}", GetWork, (*Balancer).getWork)
	route(nlb, "GET /20200501/workRequests/{work}/errors", ListWorkErrors, (*Balancer).listWorkErrors)
	route("", "/", Unsupported, nil) // names no balancer, so it is logged and gets 404
	return mux
}

// receive logs a call and finds what its path names.
func (s *Sim) receive(p product, kind Kind, r *http.Request) *request {
	req := &request{Request: r}
	req.body, _ = io.ReadAll(r.Body) // a body cut short fails the signature check

	defer s.lock()()
	id := r.PathValue("balancer")
	if req.work = s.works[r.PathValue("work")]; req.work != nil {
		id = req.work.Balancer
	}
	if b := s.balancers[id]; b != nil && b.product == p {
		req.balancer = b
	}
	req.call = &Call{
		Time:      time.Now(),
		Kind:      kind,
		Balancer:  id,
		Set:       r.PathValue("set"),
		RequestID: fmt.Sprintf("sim-%d", len(s.calls)+1),
	}
	s.calls = append(s.calls, req.call)
	return req
}

func (s *Sim) process(req *request, h handler) answer {
	if !s.authentic(req.Request, req.body) {
		return standardFailure(http.StatusUnauthorized)
	}
	b := req.balancer
	if b == nil {
		return standardFailure(http.StatusNotFound)
	}
	for _, intercept := range b.interceptors(req.call.Kind) {
		if a := intercept(req.Context()); a != nil {
			return *a
		}
	}
	defer s.lock()()
	if s.balancers[b.ID] != b { // deleted while the call was held
		return standardFailure(http.StatusNotFound)
	}
	return h(b, req)
}

func (s *Sim) reply(w http.ResponseWriter, call *Call, a answer) {
	if a.status == noAnswer.status {
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	call.Status = a.status
	now := s.now()
	s.mu.Unlock()

	for name, value := range map[string]string{
		"Content-Type":        "application/json",
		"Date":                now.UTC().Format(http.TimeFormat),
		"Etag":                a.etag,
		"Opc-Next-Page":       a.nextPage,
		"Opc-Request-Id":      call.RequestID,
		"Opc-Work-Request-Id": a.workID,
	} {
		if value != "" {
			w.Header().Set(name, value)
		}
	}
	w.WriteHeader(a.status)
	if a.body != nil {
		_ = json.NewEncoder(w).Encode(a.body) // the caller may have left
	}
}
