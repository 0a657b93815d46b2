package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API server gives these replies no code of their own, so only their words
// tell them apart. Tests on a real server hold each pattern.
var (
	admissionWords = regexp.MustCompile(`admission webhook "|failed calling webhook|ValidatingAdmissionPolicy '|\bpolicy ('[^']*' with binding '[^']*'|"[^"]*") denied request`)
	schemaWords    = regexp.MustCompile(`^failed to create typed patch object \([^)]*\): (errors:\s*)?`)
	immutableWords = regexp.MustCompile(`(?i)immutable|may not (be )?change|can ?not (be )?(change|update|modif)|cannot be (set once created|cleared once set)|updates to .* (are|is) forbidden`)
	versionWords   = regexp.MustCompile(`(?i)resource ?version`)
	fieldWords     = regexp.MustCompile(`(?:^|\s)(\.\S+): |unknown field "([^"]+)"`)
	takenWords     = regexp.MustCompile(`already allocated`)
)

// status is zero for an error that is not the server's reply.
func status(err error) metav1.Status {
	if reply, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return reply.ErrStatus
	}
	return metav1.Status{}
}

// IsGone reports whether the server confirmed that an object does not exist.
// A 404 for the whole resource, as from a kind that is not served, does not.
func IsGone(err error) bool {
	reply := status(err)
	return reply.Code == http.StatusNotFound && reply.Details != nil && reply.Details.Name != "" &&
		!apierrors.IsUnexpectedServerError(err)
}

// IsUnserved reports whether a request found no such resource.
func IsUnserved(err error) bool {
	return apierrors.IsNotFound(err) && !IsGone(err)
}

// IsAdmission reports whether a webhook or an admission policy caused err.
// These choose their own status code.
func IsAdmission(err error) bool {
	reply := status(err)
	return admissionWords.MatchString(reply.Message)
}

// IsRace reports whether a precondition failed, so that reading the object
// again may help.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) && !IsAdmission(err)
}

// MayRefuseApplyAsCreate reports whether a server, or its admission, may have refused
// only the way in which an object was to be created: by an apply with a resource version.
func MayRefuseApplyAsCreate(err error) bool {
	reply := status(err)
	switch {
	case IsRace(err), schemaWords.MatchString(reply.Message), strings.Contains(reply.Message, "failed calling webhook"):
		return false
	case IsAdmission(err), versionWords.MatchString(reply.Message):
		return true
	case IsGone(err):
		return reply.Details.Kind != "namespaces"
	default:
		return reply.Code == http.StatusBadRequest || reply.Code == http.StatusInternalServerError
	}
}

// IsMalformed reports whether an object does not fit its kind's schema.
func IsMalformed(err error) bool {
	reply := status(err)
	return (schemaWords.MatchString(reply.Message) || reply.Code == http.StatusBadRequest) && !IsAdmission(err)
}

// Causes returns why the server's own validation refused an object, or
// nothing for any other error.
func Causes(err error) []metav1.StatusCause {
	reply := status(err)
	if !apierrors.IsInvalid(err) || IsAdmission(err) || reply.Details == nil {
		return nil
	}
	return reply.Details.Causes
}

// IsInvalid reports whether an object is wrong in itself. An address or port
// that another object holds is not its fault.
func IsInvalid(err error) bool {
	return IsMalformed(err) || slices.ContainsFunc(Causes(err), func(cause metav1.StatusCause) bool {
		return !takenWords.MatchString(cause.Message)
	})
}

// FieldAtFault returns the path of the first field that the server has refused, or "".
func FieldAtFault(err error) string {
	if causes := Causes(err); len(causes) > 0 {
		return causes[0].Field
	}
	if found := fieldWords.FindStringSubmatch(status(err).Message); found != nil && IsMalformed(err) {
		return found[1] + found[2]
	}
	return ""
}

// IsTooLarge reports whether validation refused a size or a count, which no one field is to blame for.
func IsTooLarge(err error) bool {
	return slices.ContainsFunc(Causes(err), func(cause metav1.StatusCause) bool {
		return cause.Type == metav1.CauseTypeTooLong || cause.Type == metav1.CauseTypeTooMany
	})
}

// ImmutableFields returns the fields that validation refused to change.
func ImmutableFields(err error) []string {
	var fields []string
	for _, cause := range Causes(err) {
		// The message quotes the refused value first, and that may say anything.
		reason := cause.Message[max(strings.LastIndex(cause.Message, `": `), strings.LastIndex(cause.Message, `}: `), 0):]
		if cause.Type == metav1.CauseTypeForbidden {
			reason = cause.Message
		}
		if immutableWords.MatchString(reason) && !slices.Contains(fields, cause.Field) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// IsRefusal reports whether a write certainly did not land.
func IsRefusal(err error) bool {
	reply := status(err)
	return reply.Code >= 400 && reply.Code < 500 && reply.Code != http.StatusRequestTimeout || IsMalformed(err) || IsAdmission(err)
}

// Explain returns err with its cause put plainly.
func Explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the cluster is unreachable: %w", request.Err)
	}
	if reply := status(err); schemaWords.MatchString(reply.Message) {
		return &explained{text: schemaWords.ReplaceAllString(reply.Message, ""), cause: err}
	}
	return err
}

type explained struct {
	text  string
	cause error
}

func (e *explained) Error() string { return e.text }
func (e *explained) Unwrap() error { return e.cause }

// UnlessForbidden drops the error of a request that the user has no right to make.
func UnlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
