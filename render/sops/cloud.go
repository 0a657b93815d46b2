package sops

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/getsops/sops/v3/azkv"
	"github.com/getsops/sops/v3/gcpkms"
	"github.com/getsops/sops/v3/keys"
	"github.com/getsops/sops/v3/kms"
	"sigs.k8s.io/yaml"
)

// These keys of a Secret have a login to a cloud. Other tools use the same.
const (
	awsKey   = "sops.aws-kms"
	azureKey = "sops.azure-kv"
	gcpKey   = "sops.gcp-kms"
)

// cloudLogins take the place of the process's own identity. Only those that are whole in the Secret
// count: any other kind would read the pod's files or ask its metadata server.
type cloudLogins struct {
	aws   aws.CredentialsProvider
	azure azcore.TokenCredential
	gcp   gcpkms.CredentialJSON
}

func (c cloudLogins) isEmpty() bool { return c.aws == nil && c.azure == nil && c.gcp == nil }

// add passes over any other key. Its errors quote nothing of the text.
func (c *cloudLogins) add(name string, text []byte) error {
	switch name {
	case awsKey:
		if c.aws = awsLogin(text); c.aws == nil {
			return fmt.Errorf("%s needs aws_access_key_id and aws_secret_access_key", name)
		}
	case azureKey:
		if c.azure = azureLogin(text); c.azure == nil {
			return fmt.Errorf("%s needs tenantId, clientId, and clientSecret or a PEM clientCertificate", name)
		}
	case gcpKey:
		var login struct{ Type string }
		if json.Unmarshal(text, &login) != nil || login.Type != "service_account" {
			return fmt.Errorf("%s must be the JSON key of a service account", name)
		}
		c.gcp = text
	}
	return nil
}

func awsLogin(text []byte) aws.CredentialsProvider {
	var login struct {
		ID     string `json:"aws_access_key_id"`
		Secret string `json:"aws_secret_access_key"`
		Token  string `json:"aws_session_token"`
	}
	if yaml.Unmarshal(text, &login) != nil || login.ID == "" || login.Secret == "" {
		return nil
	}
	return credentials.NewStaticCredentialsProvider(login.ID, login.Secret, login.Token)
}

func azureLogin(text []byte) azcore.TokenCredential {
	var login struct {
		TenantID, ClientID, ClientSecret             string
		ClientCertificate, ClientCertificatePassword string
		ClientCertificateSendChain                   bool
		AuthorityHost                                string
		// These are the words of az ad sp create-for-rbac.
		Tenant, AppID, Password string
	}
	if yaml.Unmarshal(text, &login) != nil {
		return nil
	}
	var options azcore.ClientOptions
	options.Cloud.ActiveDirectoryAuthorityHost = login.AuthorityHost
	tenant, client := cmp.Or(login.TenantID, login.Tenant), cmp.Or(login.ClientID, login.AppID)
	var credential azcore.TokenCredential
	certificates, key, err := azidentity.ParseCertificates([]byte(login.ClientCertificate), []byte(login.ClientCertificatePassword))
	if secret := cmp.Or(login.ClientSecret, login.Password); secret != "" {
		credential, err = azidentity.NewClientSecretCredential(tenant, client, secret, &azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	} else if err == nil {
		withChain := &azidentity.ClientCertificateCredentialOptions{ClientOptions: options, SendCertificateChain: login.ClientCertificateSendChain}
		credential, err = azidentity.NewClientCertificateCredential(tenant, client, certificates, key, withChain)
	}
	if err != nil || client == "" {
		return nil
	}
	return credential
}

// lendTo gives a file's key the login for its cloud, and reports whether there is one.
func (c cloudLogins) lendTo(key keys.MasterKey) bool {
	switch key := key.(type) {
	case *kms.MasterKey:
		if c.aws != nil {
			kms.NewCredentialsProvider(c.aws).ApplyToMasterKey(key)
		}
		return c.aws != nil
	case *azkv.MasterKey:
		if c.azure != nil {
			azkv.NewTokenCredential(c.azure).ApplyToMasterKey(key)
		}
		return c.azure != nil
	case *gcpkms.MasterKey:
		c.gcp.ApplyToMasterKey(key)
		return c.gcp != nil
	default:
		return false
	}
}
