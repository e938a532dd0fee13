package main

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// certificate makes one with a new key. It gives three PEM files: `cert`, `key`, and `both`.
func (p *play) certificate(s step) (reply, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return reply{}, err
	}
	now := time.Now()
	own := &x509.Certificate{
		Subject: pkix.Name{CommonName: s.name}, BasicConstraintsValid: true,
		NotBefore: now.Add(-2 * time.Hour), NotAfter: now.Add(2 * time.Hour),
	}
	issuer := tls.Certificate{Leaf: own, PrivateKey: key}
	for _, word := range s.words {
		switch option, value, _ := strings.Cut(word, "="); option {
		case "authority":
			own.IsCA = true
		case "subject":
			own.Subject.CommonName = value
		case "ip":
			own.IPAddresses = append(own.IPAddresses, net.ParseIP(value))
		case "dns":
			own.DNSNames = append(own.DNSNames, value)
		case "expired":
			own.NotAfter = now.Add(-time.Hour)
		case "early":
			own.NotBefore = now.Add(time.Hour)
		case "by":
			both := p.named[value].fields["both"]
			if issuer, err = tls.LoadX509KeyPair(both, both); err != nil {
				return reply{}, fmt.Errorf("%s is not a certificate: %w", value, err)
			}
		default:
			return reply{}, fmt.Errorf("a certificate has no option %s", option)
		}
	}

	public, unsigned := x509.CreateCertificate(rand.Reader, own, issuer.Leaf, key.Public(), issuer.PrivateKey)
	private, unwritten := x509.MarshalPKCS8PrivateKey(key)
	folder, unmade := os.MkdirTemp(p.folder, s.name)
	if err := cmp.Or(unsigned, unwritten, unmade); err != nil {
		return reply{}, err
	}
	public = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})
	private = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	files := row{}
	for name, content := range map[string][]byte{"cert": public, "key": private, "both": slices.Concat(private, public)} {
		files[name] = filepath.Join(folder, name)
		err = cmp.Or(err, os.WriteFile(files[name], content, 0o600))
	}
	return done(files), err
}
