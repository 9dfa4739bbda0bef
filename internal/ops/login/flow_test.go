package login_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/login"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/login/logintest"
)

func operatorClaims() logintest.Claims {
	return logintest.Claims{"preferred_username": "clerk-1", "roles": []string{"staff", "fscd-operator"}}
}

func instance(t *testing.T, oidc *config.OIDC) *login.Logins {
	t.Helper()
	logins, err := login.New(config.HTTP{PublicURL: "https://console.test", OIDC: oidc, SessionLifetime: time.Hour})
	require.NoError(t, err)
	return logins
}

// nextRequest is what a browser sends after it has taken the reply's cookies.
func nextRequest(reply *httptest.ResponseRecorder, target string) *http.Request {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	for _, cookie := range reply.Result().Cookies() {
		if cookie.MaxAge > 0 {
			request.AddCookie(cookie)
		}
	}
	return request
}

// throughProvider returns the request with which the browser comes back.
func throughProvider(t *testing.T, logins *login.Logins) *http.Request {
	t.Helper()
	reply := httptest.NewRecorder()
	target, err := logins.Begin(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/login/start", nil), "/history")
	require.NoError(t, err)
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := client.Get(target)
	require.NoError(t, err)
	defer answer.Body.Close()
	return nextRequest(reply, answer.Header.Get("Location"))
}

func TestLoginBegunOnOneInstanceEndsOnAnotherAndHoldsOnAThird(t *testing.T) {
	t.Parallel()
	provider := logintest.Start(t, operatorClaims())
	back := throughProvider(t, instance(t, provider.Config()))

	reply := httptest.NewRecorder()
	_, next, err := instance(t, provider.Config()).Finish(reply, back)
	require.NoError(t, err)
	require.Equal(t, "/history", next)

	user, ok := instance(t, provider.Config()).Identify(nextRequest(reply, "/"))
	require.True(t, ok)
	require.Equal(t, login.User{Name: "clerk-1", Role: login.Operator, Account: "u-1"}, user)
	for _, cookie := range reply.Result().Cookies() {
		require.True(t, cookie.Secure && cookie.HttpOnly && strings.HasPrefix(cookie.Name, "__Host-"), cookie.String())
	}

	elsewhere := provider.Config()
	elsewhere.SessionKey = "the key of another site"
	_, ok = instance(t, elsewhere).Identify(nextRequest(reply, "/"))
	require.False(t, ok)
}

func TestNameAndRoleFollowFromClaims(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rolesClaim string
		claims     logintest.Claims
		want       login.User
	}{
		"one role as text": {"roles", logintest.Claims{"roles": "fscd-viewer", "email": "a@site.test"}, login.User{Name: "a@site.test", Role: login.Viewer}},
		"both roles":       {"roles", logintest.Claims{"roles": []any{logintest.Claims{}, "fscd-viewer", "fscd-operator"}}, login.User{Name: "u-1", Role: login.Operator}},
		"nested":           {"realm_access.roles", logintest.Claims{"realm_access": logintest.Claims{"roles": []string{"fscd-viewer"}}}, login.User{Name: "u-1", Role: login.Viewer}},
		"named by a URL":   {"https://site.test/roles", logintest.Claims{"https://site.test/roles": []string{"fscd-operator"}}, login.User{Name: "u-1", Role: login.Operator}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := logintest.Start(t, c.claims).Config()
			cfg.RolesClaim = c.rolesClaim
			logins := instance(t, cfg)
			user, _, err := logins.Finish(httptest.NewRecorder(), throughProvider(t, logins))
			require.NoError(t, err)
			c.want.Account = "u-1"
			require.Equal(t, c.want, user)
		})
	}
}

func TestWrongIDTokenGivesNoSession(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]logintest.Claims{
		"neither the viewer": {"roles": []string{"fscd-operators"}},
		"another login":      {"nonce": "of an earlier login"},
		"audience":           {"aud": "another-client"},
		"expired":            {"exp": 1},
		"different provider": {"iss": "https://other.test"},
		"signature":          nil,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			claims := operatorClaims()
			for name, value := range change {
				claims[name] = value
			}
			provider := logintest.Start(t, claims)
			if change == nil {
				provider.SignWithUnpublishedKey(t)
			}
			logins, reply := instance(t, provider.Config()), httptest.NewRecorder()

			_, _, err := logins.Finish(reply, throughProvider(t, logins))

			require.ErrorContains(t, err, want)
			require.Empty(t, nextRequest(reply, "/").Cookies())
		})
	}
}

func TestAnswerForAnotherBrowserIsRefused(t *testing.T) {
	t.Parallel()
	logins := instance(t, logintest.Start(t, operatorClaims()).Config())
	mine, theirs := throughProvider(t, logins), throughProvider(t, logins)

	mine.URL = theirs.URL
	_, _, err := logins.Finish(httptest.NewRecorder(), mine)
	require.ErrorIs(t, err, login.ErrStaleAttempt)

	_, _, err = logins.Finish(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, login.CallbackPath, nil))
	require.ErrorIs(t, err, login.ErrStaleAttempt)
}

func TestProviderThatIsDownDoesNotStopTheStart(t *testing.T) {
	t.Parallel()
	provider := logintest.Start(t, nil)
	provider.Close()

	_, err := instance(t, provider.Config()).Begin(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/login/start", nil), "/")

	require.ErrorContains(t, err, "discovery at "+provider.URL)
}

func TestRolesComeFromTheSameUsersAccessTokenIfTheIDTokenHasNone(t *testing.T) {
	t.Parallel()
	operator := []string{"fscd-operator"}
	for name, test := range map[string]struct {
		id, access logintest.Claims
		want       login.Role
	}{
		"only there":       {nil, logintest.Claims{"roles": operator, "aud": "account"}, login.Operator},
		"in both":          {logintest.Claims{"roles": []string{"fscd-viewer"}}, logintest.Claims{"roles": operator}, login.Viewer},
		"another user's":   {nil, logintest.Claims{"roles": operator, "sub": "u-2"}, ""},
		"another issuer's": {nil, logintest.Claims{"roles": operator, "iss": "https://elsewhere.test"}, ""},
	} {
		provider := logintest.Start(t, test.id)
		provider.SetAccessToken(test.access)
		logins := instance(t, provider.Config())

		user, _, _ := logins.Finish(httptest.NewRecorder(), throughProvider(t, logins))

		require.Equal(t, test.want, user.Role, name)
	}
}
