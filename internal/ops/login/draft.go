package login

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	draftLifetime = time.Hour
	// maxDraftCookie is within what browsers and proxies take. Compressed, the longest reason fits in any script.
	maxDraftCookie = 3400
	maxDraftBytes  = 1 << 20
)

// Draft is a form that was sent and not carried out. The browser keeps it, so that any instance can fill the form again.
type Draft struct {
	Values url.Values `json:"values"`
	// Problem says why it was not carried out.
	Problem string `json:"problem"`
}

// draftCookie has one name for each form's address, so that forms in several tabs do not overwrite each other.
func draftCookie(r *http.Request) string {
	sum := sha256.Sum256([]byte(r.URL.Path + "?" + r.URL.Query().Encode()))
	return fmt.Sprintf("fscd_draft_%x", sum[:8])
}

// KeepDraft keeps a draft for the request's address. It returns false if the draft is too large.
func (l *Logins) KeepDraft(w http.ResponseWriter, r *http.Request, draft Draft) bool {
	// None of these can fail on a valid level, plain values and a buffer.
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_ = json.NewEncoder(packer).Encode(draft)
	_ = packer.Close()
	value := base64.RawURLEncoding.EncodeToString(packed.Bytes())
	if len(value) > maxDraftCookie {
		return false
	}
	l.setCookie(w, r, draftCookie(r), value, draftLifetime)
	return true
}

// Draft returns the draft for the request's address, if there is one.
func (l *Logins) Draft(r *http.Request) (draft Draft, found bool) {
	packed, err := base64.RawURLEncoding.DecodeString(l.cookie(r, draftCookie(r)))
	if err != nil || len(packed) == 0 {
		return Draft{}, false
	}
	if json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxDraftBytes)).Decode(&draft) != nil {
		return Draft{}, false
	}
	return draft, true
}

// TakeDraft returns the draft for the request's address, or an empty one, and makes the browser forget it.
func (l *Logins) TakeDraft(w http.ResponseWriter, r *http.Request) Draft {
	draft, found := l.Draft(r)
	if found {
		l.removeCookie(w, r, draftCookie(r))
	}
	return draft
}
