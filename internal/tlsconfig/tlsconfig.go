// Package tlsconfig builds the settings of TLS, for HTTP and Kafka alike.
package tlsconfig

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/fscd-adapter/fscd-adapter/config"
)

// New reads the files that cfg names. The client certificate is read again for
// every new connection, so a rotated one needs no restart.
func New(cfg config.TLS) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: cfg.ServerName}
	if cfg.CAFile != "" {
		authorities, err := readPEM(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", cfg.CAFile)
		}
	}
	if cfg.CertFile == "" {
		return settings, nil
	}

	certificate, err := rotating(cfg.CertFile, cfg.KeyFile)
	if err != nil {
		return nil, err
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate(), nil }
	return settings, nil
}

// NewServer is New for the server's side.
func NewServer(cfg config.ServerTLS) (*tls.Config, error) {
	certificate, err := rotating(cfg.CertFile, cfg.KeyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil },
	}, nil
}

// rotating returns a function that gives the certificate as the files hold it now.
func rotating(certFile, keyFile string) (func() *tls.Certificate, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := loadPair(certFile, keyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("cert_file %s with key_file %s: %w", certFile, keyFile, err)
	}
	return func() *tls.Certificate {
		// Halfway through a rotation the two files do not match, and the last pair still serves.
		_ = load()
		return current.Load()
	}, nil
}

func loadPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil && bytes.Contains(key, []byte("ENCRYPTED")) {
		err = errors.New("the key is encrypted: `openssl pkey` writes it without its passphrase")
	}
	return pair, err
}

// readPEM drops byte order marks, also those inside a bundle of joined files: each would silently hide the block after it.
func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return bytes.ReplaceAll(content, []byte("\ufeff"), nil), err
}
