package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

const startTimeout = 3 * time.Minute

// auditPolicy records the requests of ServiceAccounts. Agents run as one, and
// the controllers and the administrator do not.
const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
"rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}`

// Cluster is etcd, kube-apiserver and kube-controller-manager. Unless it comes from
// StartNode, its pods never run.
type Cluster struct {
	// Config, Kubeconfig and Client are the administrator's.
	Config     *rest.Config
	Kubeconfig string
	Client     *kube.Client
	Audit      *Audit

	dir, address                 string
	isDurable                    bool
	etcdURL, peerURL             string
	etcd, apiServer, controllers *Process
	node                         []*Process
}

// StartCluster starts a control plane that keeps all its files in dir.
func StartCluster(ctx context.Context, dir string) (*Cluster, error) {
	return launch(ctx, &Cluster{dir: dir})
}

// StartDurableCluster is StartCluster with an etcd that syncs each write to disk, as a real one does.
func StartDurableCluster(ctx context.Context, dir string) (*Cluster, error) {
	return launch(ctx, &Cluster{dir: dir, isDurable: true})
}

// launch chooses an address on loopback for an API server that has none.
func launch(ctx context.Context, c *Cluster) (*Cluster, error) {
	c.Kubeconfig, c.Audit = c.file("kubeconfig"), &Audit{path: c.file("audit.log")}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) file(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) start(ctx context.Context) error {
	addresses, err := FreeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	c.etcdURL, c.address = "http://"+addresses[0], cmp.Or(c.address, addresses[1])
	if err := c.writeFiles(); err != nil {
		return err
	}
	c.peerURL = "http://" + addresses[2]
	return c.startProcesses(ctx)
}

func (c *Cluster) startProcesses(ctx context.Context) (err error) {
	c.etcd, err = c.run("etcd", "--data-dir="+c.file("etcd"), "--unsafe-no-fsync="+strconv.FormatBool(!c.isDurable), "--log-level=error",
		"--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL,
		"--listen-peer-urls="+c.peerURL, "--initial-advertise-peer-urls="+c.peerURL, "--initial-cluster=default="+c.peerURL)
	if err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	c.controllers, err = c.run("kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--service-account-private-key-file="+c.file("accounts.key"), "--root-ca-file="+c.file("server.crt"),
		"--flex-volume-plugin-dir="+c.file("plugins"), "--kube-api-qps=200", "--kube-api-burst=400")
	if err != nil {
		return err
	}
	return c.await(ctx, c.controllers, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) writeFiles() error {
	host, _, _ := net.SplitHostPort(c.address)
	serverCert, serverKey, certErr := cert.GenerateSelfSignedCertKey(host, nil, nil)
	accountsKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	token := rand.Text()
	c.Config = &rest.Config{Host: "https://" + c.address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: serverCert}}
	errs := []error{certErr, keyErr, os.MkdirAll(c.dir, 0o700), WriteKubeconfig(c.Kubeconfig, c.Config)}
	for name, content := range map[string][]byte{
		"server.crt": serverCert, "server.key": serverKey, "accounts.key": accountsKey,
		"tokens.csv": []byte(token + ",admin,admin,system:masters\n"), "audit.json": []byte(auditPolicy),
	} {
		errs = append(errs, os.WriteFile(c.file(name), content, 0o600))
	}
	var err error
	c.Client, err = kube.NewClient(c.Config)
	return errors.Join(append(errs, err)...)
}

// StartAPIServer starts the API server, or starts it again after StopAPIServer.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(c.address)
	if err != nil {
		return err
	}
	c.apiServer, err = c.run("kube-apiserver", "--etcd-servers="+c.etcdURL, "--bind-address="+host, "--secure-port="+port,
		// With these it never dials a Service's address.
		"--advertise-address="+host, "--endpoint-reconciler-type=none", "--kubelet-preferred-address-types=InternalIP", "--enable-aggregator-routing",
		"--tls-cert-file="+c.file("server.crt"), "--tls-private-key-file="+c.file("server.key"),
		"--token-auth-file="+c.file("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-key-file="+c.file("accounts.key"), "--service-account-signing-key-file="+c.file("accounts.key"),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		"--audit-policy-file="+c.file("audit.json"), "--audit-log-path="+c.Audit.path, "--audit-log-maxsize=10000")
	if err != nil {
		return err
	}
	return c.await(ctx, c.apiServer, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// StopAPIServer kills the API server, and leaves its data in etcd.
func (c *Cluster) StopAPIServer() { c.apiServer.Kill() }

// StopControllers kills kube-controller-manager.
func (c *Cluster) StopControllers() { c.controllers.Kill() }

// CopyEtcd restarts the control plane around a copy of its data. It returns a
// function that restarts it from that copy.
func (c *Cluster) CopyEtcd(ctx context.Context) (restore func(context.Context) error, err error) {
	replace := func(ctx context.Context, to, from string) error {
		c.Stop()
		if err := errors.Join(os.RemoveAll(c.file(to)), os.CopyFS(c.file(to), os.DirFS(c.file(from)))); err != nil {
			return err
		}
		return c.startProcesses(ctx)
	}
	restore = func(ctx context.Context) error { return replace(ctx, "etcd", "etcd-copy") }
	return restore, replace(ctx, "etcd-copy", "etcd")
}

// Stop kills the control plane.
func (c *Cluster) Stop() {
	for _, p := range append(c.node, c.controllers, c.apiServer, c.etcd) {
		p.Kill()
	}
}

func (c *Cluster) run(tool string, args ...string) (*Process, error) {
	path, err := Tool(tool)
	if err != nil {
		return nil, err
	}
	return Start(c.file(tool+".log"), path, nil, args...)
}

func (c *Cluster) await(ctx context.Context, p *Process, ready func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = ready(ctx)
		return last == nil, errors.Join(c.etcd.ended(), p.ended())
	})
	if err != nil {
		return fmt.Errorf("the control plane did not start: %w", errors.Join(err, last))
	}
	return nil
}

// WriteKubeconfig writes a kubeconfig with a config's server, CA and token.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "holdfast-sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
