package reload

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/mapping/identity"
)

const (
	identitiesKey = "mapping/identities"
	subjectsKey   = "mapping/subjects"
	// storedFormat also covers the digests: a release that computes them otherwise must raise it.
	storedFormat = 1
	// guardedFormat is storedFormat under four eyes. A release without approvals cannot read it, and so cannot accept a change alone.
	guardedFormat = 2
	// maxStoredBytes fits Kafka's default limit of 1 MiB after Base64.
	maxStoredBytes = 700 << 10
)

type stored struct {
	Format int `json:"format"`
	// Rules is identity.Rules as gzipped JSON, since it may hold whole tables.
	Rules []byte `json:"rules"`
}

// IdentityError is a mapping that could post a redelivered event twice.
type IdentityError struct {
	Changes []string
}

func (e *IdentityError) Error() string {
	return "the mapping changes the rules behind GPART, VTREF, POSNR, an event's id or a step's subject, " +
		"so an event that is delivered again would be posted twice or undo a newer one:\n" +
		List(e.Changes) + "Undo the change, or accept it with `fscd-adapter mapping accept`"
}

// List words changes as indented lines, and leaves out all but the first few.
func List(changes []string) string {
	const most = 20
	var list strings.Builder
	for _, change := range changes[:min(len(changes), most)] {
		list.WriteString("  " + change + "\n")
	}
	if len(changes) > most {
		fmt.Fprintf(&list, "  and %d more\n", len(changes)-most)
	}
	return list.String()
}

// Changes returns how m's identities differ from those that the group has run. The state must be up to date.
func Changes(state *groupstate.State, m *mapping.Mapping) ([]string, error) {
	accepted, err := load(state)
	return accepted.Changes(m.Identities()), err
}

// Admit records m's identities as the group's, or returns an *IdentityError if they contradict those.
func Admit(ctx context.Context, state *groupstate.State, m *mapping.Mapping) error {
	if err := state.Refresh(ctx); err != nil {
		return err
	}
	changes, err := Changes(state, m)
	if err != nil {
		return err
	}
	if len(changes) > 0 {
		return &IdentityError{Changes: changes}
	}
	if err := noteSubjects(ctx, state, m); err != nil {
		return err
	}
	return Accept(ctx, state, m)
}

// noteSubjects doubts the insurance objects' states whenever a mapping has other subjects than the one before. It may write an
// object under another subject, or as a row, and after a change back the state under the former would seem to hold still.
func noteSubjects(ctx context.Context, state *groupstate.State, m *mapping.Mapping) error {
	var digest uint64
	for _, route := range m.Identities().Subjects {
		for _, part := range route.Parts {
			digest = xxh3.HashStringSeed(route.Name+" "+part.Print, digest)
		}
	}
	if last, _, err := groupstate.Get[uint64](state, subjectsKey); err != nil || last == digest {
		return err
	}
	if err := state.DoubtObjects(ctx); err != nil {
		return err
	}
	return groupstate.Put(ctx, state, subjectsKey, digest)
}

// Accept records m's identities as the group's, whatever they change. The state must be up to date.
func Accept(ctx context.Context, state *groupstate.State, m *mapping.Mapping) error {
	accepted, err := load(state)
	if err != nil {
		return err
	}
	adopted := accepted.Adopt(m.Identities())
	if reflect.DeepEqual(adopted, accepted) {
		return nil
	}
	document, err := encode(adopted)
	if err != nil {
		return err
	}
	if document.Format, err = formatFor(state); err != nil {
		return err
	}
	return groupstate.Put(ctx, state, identitiesKey, document)
}

func load(state *groupstate.State) (identity.Rules, error) {
	document, found, err := groupstate.Get[stored](state, identitiesKey)
	if err != nil || !found {
		return identity.Rules{}, err
	}
	rules, err := decode(document)
	if err != nil {
		return identity.Rules{}, &kafka.FixError{Problem: "the group's accepted mapping: " + err.Error()}
	}
	return rules, nil
}

func encode(rules identity.Rules) (stored, error) {
	packed, err := pack(rules)
	if len(packed) > maxStoredBytes {
		err = &kafka.FixError{Problem: fmt.Sprintf(
			"the tables behind GPART, VTREF and POSNR take %d KiB compressed, and the limit is %d KiB", len(packed)>>10, maxStoredBytes>>10)}
	}
	return stored{Format: storedFormat, Rules: packed}, err
}

func decode(document stored) (rules identity.Rules, err error) {
	if document.Format != storedFormat && document.Format != guardedFormat {
		return rules, fmt.Errorf("format version %d is not known to this release, which reads up to version %d", document.Format, guardedFormat)
	}
	err = unpack(document.Rules, &rules)
	return rules, err
}

// pack returns a value as gzipped JSON.
func pack[T any](value T) ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(value), packer.Close())
	return packed.Bytes(), err
}

func unpack[T any](packed []byte, value *T) error {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(unpacker).Decode(value)
}
