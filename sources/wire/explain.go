package wire

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// maxRetryAfter keeps a server from suspending deployments for hours.
const maxRetryAfter = 10 * time.Minute

// statusError is an HTTP refusal. It leaves out the body, which can quote the request.
type statusError struct {
	code    int
	retryAt time.Time
	// elsewhere is the host that answered, if it is not the one that was asked.
	elsewhere string
}

func refusalIn(reply *http.Response) *statusError {
	e := &statusError{code: reply.StatusCode}
	after := reply.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		e.retryAt = time.Now().Add(min(time.Duration(seconds)*time.Second, maxRetryAfter))
	} else if at, err := http.ParseTime(after); err == nil {
		e.retryAt = time.Now().Add(min(time.Until(at), maxRetryAfter))
	}
	return e
}

func (e *statusError) Error() string {
	switch {
	case e.elsewhere != "" && (e.code == http.StatusUnauthorized || e.code == http.StatusForbidden):
		return fmt.Sprintf("it leads to %s, which wants credentials (%d); they are sent only to the URL's own host", e.elsewhere, e.code)
	case e.code == http.StatusUnauthorized:
		return "the server wants credentials, or refused those given (401)"
	case e.code == http.StatusForbidden:
		return "the server denied access (403)"
	case e.code == http.StatusNotFound:
		return "not found (404); check the URL and the credentials"
	default:
		return fmt.Sprintf("the server answered %d %s", e.code, http.StatusText(e.code))
	}
}

// IsRefusal reports whether a server has answered with an HTTP status that asks for no pause.
func IsRefusal(err error) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && refusal.code != http.StatusTooManyRequests && refusal.code != http.StatusServiceUnavailable
}

// IsNotFound reports whether a server has answered 404.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && refusal.code == http.StatusNotFound
}

// IsOutOfReach reports whether a poll failed for want of a network, a server or
// credentials, and not because what it asked for is wrong.
func IsOutOfReach(err error) bool {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.code != http.StatusNotFound
	}
	_, onNetwork := errors.AsType[net.Error](err)
	_, ofAccess := errors.AsType[AccessError](err)
	return onNetwork || ofAccess || errors.Is(err, errStalled)
}

// AccessError says that keys or trust are lacking.
type AccessError string

func (e AccessError) Error() string { return string(e) }

// Explain replaces a library's error, which can hold a URL or a whole response
// body, by its cause.
func Explain(err error) error {
	if reply, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return &statusError{code: reply.StatusCode}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	// The local port differs each time, and would make each failure look new.
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Source != nil {
		return fmt.Errorf("the connection to %s failed: %w", network.Addr, network.Err)
	}
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	file, onDisk := errors.AsType[*fs.PathError](err)
	switch {
	case untrusted:
		return AccessError("the server's certificate is from an unknown authority; add that to the credentials as ca.crt")
	case onDisk:
		return fmt.Errorf("the cache folder is not usable: %s", file.Err.Error())
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return &statusError{code: http.StatusUnauthorized}
	case errors.Is(err, errdef.ErrNotFound):
		return errors.New("the registry has no such repository, tag or digest")
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("the server's answer was cut short")
	default:
		return err
	}
}
