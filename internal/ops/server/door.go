package server

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/ops/login"
)

var (
	//go:embed door.html
	doorHTML string
	//go:embed door.css
	doorCSS string

	doorPage = template.Must(template.New("door").Parse(doorHTML))
	// The door's style is inline, because not even a style sheet is served without a login.
	doorStyleHash = sha256.Sum256([]byte(doorCSS))
	doorPolicy    = strings.Replace(contentPolicy, "style-src 'self'",
		"style-src 'sha256-"+base64.StdEncoding.EncodeToString(doorStyleHash[:])+"'", 1)
)

// door is the page of someone who has been refused.
type door struct {
	Style        template.CSS
	Problem      string
	Next         string
	Forbidden    bool
	OIDC, Tokens bool
}

func (s *Server) routeLogin() {
	s.Handle("POST /logout", login.Viewer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.logins.Logout(w, r)
		http.Redirect(w, r, "/", http.StatusSeeOther)
	}))
	s.open.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) {
		if token := r.FormValue("token"); token != "" && s.loginLinks.Load() {
			user, err := s.logins.WithToken(w, r, token)
			s.admit(w, r, user, "/", err)
		} else if _, loggedIn := s.logins.Identify(r); loggedIn {
			http.Redirect(w, r, "/", http.StatusSeeOther)
		} else {
			s.askForLogin(w, r)
		}
	})
	if s.logins.HasTokens() {
		s.open.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
			user, err := s.logins.WithToken(w, r, r.PostFormValue("token"))
			s.admit(w, r, user, r.PostFormValue("next"), err)
		})
	}
	if s.logins.HasOIDC() {
		s.open.HandleFunc("GET /login/start", func(w http.ResponseWriter, r *http.Request) {
			target, err := s.logins.Begin(w, r, localPath(r.FormValue("next")))
			if err != nil {
				s.admit(w, r, login.User{}, "", err)
				return
			}
			http.Redirect(w, r, target, http.StatusSeeOther)
		})
		s.open.HandleFunc("GET "+login.CallbackPath, func(w http.ResponseWriter, r *http.Request) {
			user, next, err := s.logins.Finish(w, r)
			s.admit(w, r, user, next, err)
		})
	}
}

// LoginLink returns an address that logs a browser in with a configured token. Such an address
// ends up in histories and proxy logs, so it suits only a token that dies with the process.
func (s *Server) LoginLink(token string) string {
	s.loginLinks.Store(true)
	return s.url + "/login?token=" + url.QueryEscape(token)
}

// admit ends a login, good or bad.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, user login.User, next string, err error) {
	if err == nil {
		s.log.Info("logged in", zap.String("user", user.Name), zap.String("role", string(user.Role)))
		http.Redirect(w, r, localPath(next), http.StatusSeeOther)
		return
	}
	s.log.Warn("login refused", zap.String("user", user.Name), zap.String("from", r.RemoteAddr), zap.Error(err))
	// Other errors describe the site's provider, which is not for strangers to read.
	problem := "the login through your provider did not work; the adapter's log says why"
	if errors.Is(err, login.ErrUnknownToken) || errors.Is(err, login.ErrPlainHTTP) || errors.Is(err, login.ErrStaleAttempt) || errors.Is(err, login.ErrNoRole) {
		problem = err.Error()
	}
	s.refuse(w, r, http.StatusUnauthorized, problem)
}

// refuse answers a program with an error document, and a browser with a page.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, status int, problem string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="fscd-adapter"`)
	}
	if !WantsPage(r) {
		WriteError(w, status, cmp.Or(problem, "this needs a login: send a valid token as Authorization: Bearer"))
		return
	}
	page := door{
		Style: template.CSS(doorCSS), Problem: problem, Next: localPath(r.PostFormValue("next")),
		Forbidden: status == http.StatusForbidden, OIDC: s.logins.HasOIDC(), Tokens: s.logins.HasTokens(),
	}
	if r.Method == http.MethodGet && !strings.HasPrefix(r.URL.Path, "/login") {
		page.Next = localPath(r.URL.RequestURI())
	}
	w.Header().Set("Content-Security-Policy", doorPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = doorPage.Execute(w, page)
}

// localPath keeps a login from ending on another site. Browsers read a backslash as a slash.
func localPath(next string) string {
	const longest = 1024 // It must fit in a cookie.
	_, err := url.Parse(next)
	if err != nil || len(next) > longest || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
