package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeAddress is the node's, and that of the kubernetes Service, which so needs no proxy.
const NodeAddress = "10.96.0.1"

const (
	runtimeSocket = "/run/containerd/containerd.sock"

	containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:one"
  restrict_oom_score_adj = true
  disable_apparmor = true
  containerd.snapshotter = "native"
  cni = {bin_dir = %q, conf_dir = %q}
`
	// NetworkConfig makes the node ready, once a file *.conflist in the cluster's CNIDir has it.
	NetworkConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp",
"ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

	// The kubelet asks for no credentials, since only its own network namespace can reach it.
	kubeletConfig = `{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
"containerRuntimeEndpoint": "unix://` + runtimeSocket + `", "cgroupDriver": "cgroupfs", "cgroupsPerQOS": false, "enforceNodeAllocatable": [],
"failSwapOn": false, "failCgroupV1": false, "protectKernelDefaults": true, "makeIPTablesUtilChains": false, "resolvConf": "", "oomScoreAdj": 0,
"authentication": {"anonymous": {"enabled": true}}, "authorization": {"mode": "AlwaysAllow"},
"localStorageCapacityIsolation": false, "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100, "nodeStatusUpdateFrequency": "2s"}`
)

// StartNode starts a control plane with one real node, which has no pod network yet, and imports image archives.
// The process must be root, in namespaces as hack/e2e-node.sh makes them.
func StartNode(ctx context.Context, dir string, archives []string) (*Cluster, error) {
	if len(archives) == 0 {
		return nil, errors.New("a node is started only by make e2e-node")
	}
	c, err := launch(ctx, &Cluster{dir: dir, address: NodeAddress + ":443"})
	if err != nil {
		return nil, err
	}
	if err := c.startNode(ctx, archives); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// CNIDir is where the node looks for the settings of its pod network.
func (c *Cluster) CNIDir() string { return c.file("cni") }

// Ctr runs containerd's client.
func Ctr(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, "ctr", append([]string{"--address", runtimeSocket, "--namespace", "k8s.io"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ctr %v: %w: %s", args, err, output)
	}
	return nil
}

func (c *Cluster) startNode(ctx context.Context, archives []string) error {
	plugins := slices.DeleteFunc([]string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"}, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "ptp"))
		return err != nil
	})
	if len(plugins) == 0 {
		return errors.New("the CNI plugins are not installed")
	}
	if err := errors.Join(os.Mkdir(c.CNIDir(), 0o700),
		os.WriteFile(c.file("containerd.toml"), fmt.Appendf(nil, containerdConfig, plugins[0], c.CNIDir()), 0o600),
		os.WriteFile(c.file("kubelet.json"), []byte(kubeletConfig), 0o600)); err != nil {
		return err
	}
	containerd, err := c.startOnNode("containerd", exec.LookPath, "--config="+c.file("containerd.toml"))
	if err == nil {
		err = c.await(ctx, containerd, func(ctx context.Context) error { return Ctr(ctx, "version") })
	}
	for i := 0; err == nil && i < len(archives); i++ {
		err = Ctr(ctx, "images", "import", "--snapshotter=native", archives[i])
	}
	if err == nil {
		_, err = c.startOnNode("kube-scheduler", Tool, "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false")
	}
	if err != nil {
		return err
	}
	kubelet, err := c.startOnNode("kubelet", Tool, "--kubeconfig="+c.Kubeconfig, "--config="+c.file("kubelet.json"), "--hostname-override=node", "--node-ip="+NodeAddress)
	if err != nil {
		return err
	}
	return c.await(ctx, kubelet, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().Nodes().Get(ctx, "node", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startOnNode(name string, find func(string) (string, error), args ...string) (*Process, error) {
	path, err := find(name)
	if err != nil {
		return nil, err
	}
	p, err := Start(c.file(name+".log"), path, []string{"PATH=" + os.Getenv("PATH")}, args...)
	c.node = append(c.node, p)
	return p, err
}
