package admission

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxReview has room for the largest object that the API server accepts, twice.
const maxReview = 7 << 20

type (
	request  = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
	// reviewer answers one kind of request. After an error, the request passes.
	reviewer func(context.Context, *request) (*response, error)
)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /{token}/"+evictPath, s.withToken(s.serve(s.reviewEviction)))
	mux.Handle("POST /{token}/"+deletePath, s.withToken(s.serve(s.reviewDeletion)))
	mux.Handle("POST /{token}/"+injectPath, s.withToken(s.serve(s.reviewCreation)))
	mux.Handle("POST /{token}/"+injectBackendPath, s.withToken(s.serve(s.reviewBackendCreation)))
	mux.Handle("POST /"+alivePath, s.serve(func(context.Context, *request) (*response, error) { return allow(), nil }))
	return mux
}

func (s *Server) withToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.PathValue("token")), []byte(s.credentials.Load().token)) != 1 {
			http.NotFound(w, r)
			return
		}
		next(w, r)
	}
}

func (s *Server) serve(answer reviewer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil ||
			review.Request == nil {
			http.Error(w, "the body must be an AdmissionReview with a request", http.StatusBadRequest)
			return
		}
		req := review.Request
		result, err := answer(r.Context(), req)
		if err != nil {
			s.Log.ErrorContext(r.Context(), "cannot hold a request, so it passes",
				"operation", req.Operation, "pod", req.Namespace+"/"+req.Name, "error", err)
			result = allow()
			result.Warnings = []string{"lbreg could not drain the pod first: " + err.Error()}
		}
		result.UID = req.UID
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: result})
	}
}

func allow() *response { return &response{Allowed: true} }

// tryAgain is the answer that a disruption budget gives, so every caller of the eviction API knows to retry.
func tryAgain(format string, args ...any) *response {
	return &response{Result: &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests,
		Message: fmt.Sprintf(format, args...),
	}}
}

func isDryRun(req *request, options *metav1.DeleteOptions) bool {
	// kubectl drain --dry-run=server sets only the options inside the Eviction.
	return req.DryRun != nil && *req.DryRun || options != nil && len(options.DryRun) > 0
}
