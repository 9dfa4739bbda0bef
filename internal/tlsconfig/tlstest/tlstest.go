// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Authority is a private certificate authority.
type Authority struct {
	// File holds its certificate.
	File string

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns an authority that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	authority := &Authority{t: t}
	var certificate []byte
	certificate, authority.key = authority.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	var err error
	authority.certificate, err = x509.ParseCertificate(certificate)
	require.NoError(t, err)
	authority.File = authority.save(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return authority
}

// Issue returns a PEM file with a key and its certificate, good for a client or for a server at 127.0.0.1.
func (a *Authority) Issue(name string) string {
	a.t.Helper()
	certificate, key := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	return a.save(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}, &pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

func (a *Authority) sign(template *x509.Certificate) ([]byte, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(a.t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	issuer, issuerKey := a.certificate, a.key
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer, &key.PublicKey, issuerKey)
	require.NoError(a.t, err)
	return certificate, key
}

func (a *Authority) save(blocks ...*pem.Block) string {
	var content []byte
	for _, block := range blocks {
		content = append(content, pem.EncodeToMemory(block)...)
	}
	path := filepath.Join(a.t.TempDir(), "certificate.pem")
	require.NoError(a.t, os.WriteFile(path, content, 0o600))
	return path
}
