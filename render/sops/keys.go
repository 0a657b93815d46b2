package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"filippo.io/age"
	"filippo.io/age/agessh"
	agearmor "filippo.io/age/armor"
	"github.com/ProtonMail/go-crypto/openpgp"
	pgparmor "github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/keys"
	"github.com/getsops/sops/v3/keyservice"
	"github.com/getsops/sops/v3/logging"
	"google.golang.org/grpc"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

const kmsTimeout = 30 * time.Second

var (
	// ErrNoKey is wrapped by the error for a file that none of the keys opens.
	ErrNoKey = errors.New("no key decrypts it")
	// ErrKMS is wrapped as well if a cloud's KMS was asked, which may answer differently later.
	ErrKMS = errors.New("the KMS failed")
)

// cloudKinds are the key types that a pod's identity opens. Vault is not among
// them: the file names the server that the token would go to.
var cloudKinds = []string{"kms", "gcp_kms", "azure_kv"}

// silence keeps the library's log, which quotes comments, off standard error.
var silence = sync.OnceFunc(func() { logging.SetLevel(0) })

// Keys open a file's data key. The zero value opens nothing.
type Keys struct {
	// KMS allows the cloud identity of the process.
	KMS bool
	// Own allows the age and PGP keys that the sops program would find for this user.
	Own bool
	// IgnoreMAC opens a file whose plain parts were edited by hand.
	IgnoreMAC bool
	// Advice, if set, ends the error for a file that no key opens.
	Advice string

	age   []age.Identity
	pgp   openpgp.EntityList
	cloud cloudLogins
}

// Add reads the keys *.agekey and *.asc of a Secret, and its logins to clouds.
func (k *Keys) Add(secret map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(secret)) {
		text := prose.Decode(secret[name])
		switch {
		case strings.HasSuffix(name, ".agekey"):
			identities, err := age.ParseIdentities(bytes.NewReader(text))
			if identity, sshErr := agessh.ParseIdentity(text); sshErr == nil {
				identities, err = []age.Identity{identity}, nil
			}
			if err != nil {
				return fmt.Errorf("%s is no age identity, or SSH key without a passphrase", name)
			}
			k.age = append(k.age, identities...)
		case strings.HasSuffix(name, ".asc"):
			ring, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(text))
			if err != nil || !slices.ContainsFunc(ring.DecryptionKeys(), func(key openpgp.Key) bool { return !key.PrivateKey.Encrypted }) {
				return fmt.Errorf("%s is no armored PGP private key without a passphrase", name)
			}
			k.pgp = append(k.pgp, ring...)
		default:
			if err := k.cloud.add(name, text); err != nil {
				return err
			}
		}
	}
	if len(k.age)+len(k.pgp) == 0 && k.cloud.isEmpty() {
		return fmt.Errorf("it has no key whose name ends in .agekey or .asc, nor %s, %s or %s", awsKey, azureKey, gcpKey)
	}
	return nil
}

func (k *Keys) dataKey(ctx context.Context, metadata *sops.Metadata) ([]byte, error) {
	silence()
	s := &service{Keys: k, ctx: ctx, byCiphertext: map[string]keys.MasterKey{}}
	var recipients []string
	for _, key := range slices.Concat(metadata.KeyGroups...) {
		s.byCiphertext[string(key.EncryptedDataKey())], recipients = key, append(recipients, key.ToString())
	}
	key, err := metadata.GetDataKeyWithKeyServices([]keyservice.KeyServiceClient{s}, sops.DefaultDecryptionOrder)
	switch {
	case err == nil:
		return key, nil
	case s.kmsFailure != nil:
		return nil, fmt.Errorf("%w: %w: %s", ErrNoKey, ErrKMS, prose.Line(s.kmsFailure.Error(), 400))
	case s.kmsRefused:
		return nil, fmt.Errorf("%w; it is encrypted for %s, and a KMS is used only with decryption.kms: true", ErrNoKey, prose.List(recipients, 3))
	case k.Advice != "":
		return nil, fmt.Errorf("%w; it is encrypted for %s; %s", ErrNoKey, prose.List(recipients, 3), k.Advice)
	default:
		return nil, fmt.Errorf("%w; it is encrypted for %s", ErrNoKey, prose.List(recipients, 3))
	}
}

// service decides which keys the library may use. Left to itself, it would
// take any that the process can reach, and run gpg and age plugins.
type service struct {
	keyservice.KeyServiceClient
	*Keys
	// ctx is the render's. The library passes none of its own.
	ctx          context.Context
	byCiphertext map[string]keys.MasterKey
	kmsFailure   error
	kmsRefused   bool
}

func (s *service) Decrypt(_ context.Context, request *keyservice.DecryptRequest, _ ...grpc.CallOption) (*keyservice.DecryptResponse, error) {
	plain, err := s.open(s.byCiphertext[string(request.Ciphertext)])
	return &keyservice.DecryptResponse{Plaintext: plain}, err
}

func (s *service) open(key keys.MasterKey) ([]byte, error) {
	sealed := bytes.NewReader(key.EncryptedDataKey())
	switch kind := key.TypeToIdentifier(); {
	case slices.Contains(cloudKinds, kind):
		return s.askKMS(key)
	case s.Own && (kind == "age" || kind == "pgp"):
		return key.Decrypt()
	case kind == "age":
		plain, err := age.Decrypt(agearmor.NewReader(sealed), s.age...)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(io.LimitReader(plain, 1<<10))
	case kind == "pgp":
		return s.openPGP(sealed)
	default:
		return nil, ErrNoKey
	}
}

func (s *service) openPGP(sealed io.Reader) ([]byte, error) {
	block, err := pgparmor.Decode(sealed)
	if err != nil {
		return nil, err
	}
	message, err := openpgp.ReadMessage(block.Body, s.pgp, nil, nil)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(message.UnverifiedBody, 1<<10))
}

func (s *service) askKMS(key keys.MasterKey) ([]byte, error) {
	cloud, ok := key.(interface {
		DecryptContext(context.Context) ([]byte, error)
	})
	if hasLogin := s.cloud.lendTo(key); !ok || !hasLogin && !s.KMS {
		s.kmsRefused = true
		return nil, ErrNoKey
	}
	ctx, cancel := context.WithTimeout(s.ctx, kmsTimeout)
	defer cancel()
	plain, err := cloud.DecryptContext(ctx)
	if err != nil {
		s.kmsFailure = err
	}
	return plain, err
}
