//go:build !cgo || purego

package redlock

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

// tlsOptions are the URL's. The files are PEM.
type tlsOptions struct {
	ca, cert, key, serverName string
	insecure                  bool
}

// A tlsFailure is one that another try will not mend. It names the option that will.
type tlsFailure struct{ error }

func (o *tlsOptions) secure(socket net.Conn, host string) (net.Conn, error) {
	config, err := o.config(host)
	if err != nil {
		return nil, tlsFailure{err}
	}
	conn := tls.Client(socket, config)
	if err := conn.Handshake(); err != nil {
		return nil, explain(err)
	}
	return conn, nil
}

// config reads the files each time, so a new connection gets renewed certificates.
func (o *tlsOptions) config(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: cmp.Or(o.serverName, host), InsecureSkipVerify: true}
	var roots *x509.CertPool // Nil is the system's.
	if o.ca != "" {
		content, err := os.ReadFile(o.ca)
		roots = x509.NewCertPool()
		if err == nil && !roots.AppendCertsFromPEM(content) {
			err = errors.New("it has no certificate in PEM format")
		}
		if err != nil {
			return nil, fmt.Errorf("tls_ca=%q cannot be used: %w", o.ca, err)
		}
	}
	if !o.insecure {
		// It replaces the built-in check, which blames an untrusted certificate's names first.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verify(state.PeerCertificates, roots, config.ServerName)
		}
	}
	switch key := cmp.Or(o.key, o.cert); {
	case o.cert != "":
		pair, err := tls.LoadX509KeyPair(o.cert, key)
		if err != nil {
			return nil, fmt.Errorf("tls_cert=%q with tls_key=%q cannot be used: %w", o.cert, key, err)
		}
		// Unlike Certificates, this is sent whichever authorities the server names.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	case key != "":
		return nil, errors.New("tls_key needs tls_cert")
	}
	return config, nil
}

// verify is the usual check, but a certificate that is itself in tls_ca needs no
// name if it has none, as `openssl req -x509` makes it.
func verify(presented []*x509.Certificate, roots *x509.CertPool, name string) error {
	own, others := presented[0], x509.NewCertPool()
	for _, certificate := range presented[1:] {
		others.AddCert(certificate)
	}
	chains, err := own.Verify(x509.VerifyOptions{Roots: roots, Intermediates: others})
	if err != nil || roots != nil && len(chains[0]) == 1 && isNameless(own) {
		return err
	}
	return own.VerifyHostname(name)
}

func isNameless(c *x509.Certificate) bool {
	return len(c.DNSNames)+len(c.IPAddresses)+len(c.URIs)+len(c.EmailAddresses) == 0
}

// isAlert says that the server refused, which in TLS 1.3 comes after the handshake.
func isAlert(err error) bool {
	var failed *net.OpError
	return errors.As(err, &failed) && failed.Op == "remote error"
}

// explain says why TLS failed, and which option cures that.
func explain(err error) error {
	const (
		orNot  = "or skip verifying with tls_insecure=true"
		noTLS  = "write redis:// in place of rediss://"
		client = "if it asks for a client certificate, check tls_cert and tls_key"
	)
	var (
		name    x509.HostnameError
		invalid x509.CertificateInvalidError
		cure    string
	)
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)), errors.As(err, new(x509.SystemRootsError)):
		cure = "put the server's certificate or its authority in tls_ca=FILE, " + orNot
	case errors.As(err, &name) && isNameless(name.Certificate):
		cure = "issue a certificate with a subjectAltName, " + orNot
	case errors.As(err, &name):
		cure = "put one of its names in tls_server_name=NAME"
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		cure = "renew it or set this machine's clock, " + orNot
	case errors.As(err, &invalid), errors.As(err, new(*tls.CertificateVerificationError)):
		cure = "issue another certificate, " + orNot
	case errors.As(err, new(tls.RecordHeaderError)):
		cure = noTLS
	case !isAlert(err) && (errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		return fmt.Errorf("the TLS handshake broke off: %w; %s; if it has no TLS, %s", err, client, noTLS)
	default:
		cure = "the server must offer TLS 1.2 or 1.3, and " + client
	}
	return tlsFailure{fmt.Errorf("%w; %s", err, cure)}
}
