package approval

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

const keyPrefix = "ed25519:"

// PublicKey verifies the signatures of one token, or of the group's instances.
type PublicKey string

// Signer signs for one person. The zero value is nobody.
type Signer struct {
	// name is empty for a token, whose holder the policy names.
	name, account string
	key           ed25519.PrivateKey
}

// TokenSigner signs for whoever holds an access token.
func TokenSigner(token string) Signer {
	// The configuration has the token's plain SHA-256, from which this one does not follow.
	seed := sha256.Sum256([]byte("fscd-adapter approvals 1\x00" + strings.TrimSpace(token)))
	return Signer{key: ed25519.NewKeyFromSeed(seed[:])}
}

// For returns a signer with the same key, for someone whose login an instance has checked.
// The account is the provider's id for them, which outlasts a change of name, or empty.
func (s Signer) For(name, account string) Signer {
	return Signer{name: name, account: account, key: s.key}
}

// PublicKey returns the key that verifies the signer's signatures.
func (s Signer) PublicKey() PublicKey {
	if s.key == nil {
		return ""
	}
	return PublicKey(keyPrefix + base64.RawURLEncoding.EncodeToString(s.key[ed25519.SeedSize:]))
}

type signerKey struct{}

// WithSigner returns a context whose actions are the signer's.
func WithSigner(ctx context.Context, signer Signer) context.Context {
	return context.WithValue(ctx, signerKey{}, signer)
}

// purpose keeps one kind of signature from passing for another.
type purpose string

const (
	toAsk     purpose = "ask"
	toApprove purpose = "approve"
	toRefuse  purpose = "refuse"
	toInject  purpose = "inject"
)

// Person is someone whose login or token was verified.
type Person struct {
	Who     string `json:"who"`
	Account string `json:"account,omitempty"`
}

// Is reports whether two logins belong to one person, as far as the adapter can tell.
func (p Person) Is(other Person) bool {
	return strings.EqualFold(strings.TrimSpace(p.Who), strings.TrimSpace(other.Who)) || p.Account != "" && p.Account == other.Account
}

// Signature is a person's word on one subject.
type Signature struct {
	Person

	// Money is, for the approval of a replay, what the approver saw for each request, or "" where that was not known.
	Money []string  `json:"money,omitempty"`
	Why   string    `json:"why,omitempty"`
	At    time.Time `json:"at"`
	Key   PublicKey `json:"key"`
	Proof []byte    `json:"proof,omitempty"`
}

func (s Signer) sign(to purpose, subject, why string, at time.Time, money ...string) Signature {
	// Valid UTF-8, because JSON would change anything else on its way through Kafka.
	signature := Signature{Person: Person{valid(s.name), valid(s.account)}, Money: money, Why: valid(why), At: at.UTC(), Key: s.PublicKey()}
	signature.Proof = ed25519.Sign(s.key, signature.message(to, subject))
	return signature
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (s Signature) message(to purpose, subject string) []byte {
	message, _ := json.Marshal(append([]string{"fscd-adapter approvals 1", string(to), subject, s.Who, s.Account, s.Why, s.At.UTC().Format(time.RFC3339Nano)}, s.Money...))
	return message
}

// matches reports whether the signature was made with its own Key, whosever that is.
func (s Signature) matches(to purpose, subject string) bool {
	key, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(string(s.Key), keyPrefix))
	return err == nil && len(key) == ed25519.PublicKeySize && ed25519.Verify(key, s.message(to, subject), s.Proof)
}
