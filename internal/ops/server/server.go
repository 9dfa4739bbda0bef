// Package server is the HTTP server of every long-running command. Health and
// metrics are open, and every other route needs a login.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/approval"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/login"
	"github.com/fscd-adapter/fscd-adapter/internal/tlsconfig"
)

const (
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 1 << 20
	headerTimeout  = 10 * time.Second
	readTimeout    = 30 * time.Second
	// writeTimeout leaves room for an action on a whole cause of dead letters.
	writeTimeout = 2 * time.Minute
	idleTimeout  = 2 * time.Minute
	closeTimeout = 3 * time.Second
)

// Options configure a Server.
type Options struct {
	Config config.HTTP
	Log    *zap.Logger
	// Signer signs for those who log in, under four eyes.
	Signer approval.Signer
	// Beside marks a service that may share its host and its configuration with the adapter.
	// If the port is taken, it takes a free one. The adapter does so only if such a service has its port.
	Beside bool
}

// Server answers from Listen until Close. Routes may be added while it does.
type Server struct {
	log     *zap.Logger
	url     string
	metrics *prometheus.Registry
	logins  *login.Logins
	signer  approval.Signer
	ready   atomic.Pointer[func() bool]
	health  atomic.Pointer[func() error]
	// loginLinks says that a token may come in an address.
	loginLinks atomic.Bool
	// open needs no login, and guarded is reached only with one.
	open, guarded *http.ServeMux
	servers       []*http.Server
	serving       sync.WaitGroup
}

// Listen binds the configured address and starts to answer.
func Listen(options Options) (*Server, error) {
	cfg := options.Config
	logins, err := login.New(cfg)
	if err != nil {
		return nil, err
	}
	s := &Server{
		log: options.Log, logins: logins, signer: options.Signer, metrics: prometheus.NewRegistry(),
		open: http.NewServeMux(), guarded: http.NewServeMux(),
	}
	s.routeLogin()
	s.routeHealth(s.open, options.Beside)
	s.open.HandleFunc("GET /readyz", s.readiness)
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would take a megabyte for each scrape, to save a few kilobytes.
	metrics := promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{DisableCompression: true})
	if cfg.MetricsListen == "" {
		s.open.Handle("GET /metrics", metrics)
	}
	if s.url, err = s.serve(options, "listen", cfg.Listen, s.handler()); err != nil {
		return nil, err
	}
	_, address, _ := strings.Cut(s.url, "://")
	s.log.Info("listening", zap.String("address", address), zap.String("url", s.url))
	if cfg.MetricsListen != "" {
		routes := http.NewServeMux()
		routes.Handle("GET /metrics", metrics)
		s.routeHealth(routes, options.Beside)
		url, err := s.serve(options, "metrics_listen", cfg.MetricsListen, routes)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.log.Info("serving metrics", zap.String("url", url+"/metrics"))
	}
	return s, nil
}

// serve answers at the address that a key of the http section names, and returns the URL that it has bound.
func (s *Server) serve(options Options, key, address string, handler http.Handler) (url string, err error) {
	var secure *tls.Config
	if files := options.Config.TLS; files.CertFile != "" {
		if secure, err = tlsconfig.NewServer(files); err != nil {
			return "", fmt.Errorf("http.tls: %w", err)
		}
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) && (options.Beside || heldBeside(address)) {
		s.log.Warn("taking a free port, where no probe or scrape expects this process", zap.Error(err))
		host, _, _ := net.SplitHostPort(address)
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return "", fmt.Errorf("http.%s: %w; each process on a host needs a port of its own, which %s can set", key, err, config.EnvName("http."+key))
	}
	scheme := "http"
	if secure != nil {
		listener, scheme = tls.NewListener(listener, secure), "https"
	}
	// What net/http logs is mostly port scans and probes that hang up.
	noise, _ := zap.NewStdLogAt(s.log, zap.DebugLevel)
	server := &http.Server{
		Handler: handler, ErrorLog: noise, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	s.servers = append(s.servers, server)
	s.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP server has stopped", zap.Error(err))
		}
	})
	return scheme + "://" + listener.Addr().String(), nil
}

// routeHealth looks at no other system: a restart mends no outage, and costs a rebalance.
func (s *Server) routeHealth(routes *http.ServeMux, beside bool) {
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if beside {
			w.Header().Set(besideHeader, "true")
		}
		if health := s.health.Load(); health != nil {
			if err := (*health)(); err != nil {
				// The route is open, and the cause names topics.
				s.log.Error("the process is stuck, and needs a restart", zap.Error(err))
				http.Error(w, "stuck; the log says where", http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	})
}

func (s *Server) readiness(w http.ResponseWriter, _ *http.Request) {
	if ready := s.ready.Load(); ready == nil || !(*ready)() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

// URL is the scheme and the address that was bound, with the port that the system chose for port 0.
func (s *Server) URL() string { return s.url }

// Metrics is the registry behind /metrics.
func (s *Server) Metrics() *prometheus.Registry { return s.metrics }

// SetReady gives /readyz its answer, which is 503 until then.
func (s *Server) SetReady(ready func() bool) { s.ready.Store(&ready) }

// SetHealth makes /healthz fail while health returns an error, which must be one that a restart mends.
func (s *Server) SetHealth(health func() error) { s.health.Store(&health) }

// Close lets the requests under way finish, for a few seconds at most.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	s.serving.Wait()
}
