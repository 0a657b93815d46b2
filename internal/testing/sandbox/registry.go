package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/bcrypt"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Registry is the CNCF Distribution registry, on plain HTTP.
type Registry struct {
	*Process
	Host string
}

// StartRegistry starts one that demands the password of the user "user", unless that is empty.
func StartRegistry(ctx context.Context, dir, password string) (*Registry, error) {
	path, toolErr := Tool("registry")
	addresses, addressErr := FreeAddresses(ctx, 1)
	hash, hashErr := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err := errors.Join(toolErr, addressErr, hashErr); err != nil {
		return nil, err
	}
	r, users, file := &Registry{Host: addresses[0]}, filepath.Join(dir, "users"), filepath.Join(dir, "registry.yaml")
	config := fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {inmemory: {}}\nhttp: {addr: %q}\n", r.Host)
	if password != "" {
		config += fmt.Sprintf("auth: {htpasswd: {realm: sandbox, path: %q}}\n", users)
	}
	err := errors.Join(os.WriteFile(users, append([]byte("user:"), hash...), 0o600), os.WriteFile(file, []byte(config), 0o600))
	if err != nil {
		return nil, err
	}
	if r.Process, err = Start(filepath.Join(dir, "registry.log"), path, []string{"OTEL_TRACES_EXPORTER=none"}, "serve", file); err != nil {
		return nil, err
	}
	return r, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Host)
		return err == nil && conn.Close() == nil, r.ended()
	})
}
