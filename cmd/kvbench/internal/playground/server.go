// Package playground is "kvbench playground": one web page on which a student
// works a real store, held in memory, and sees its memtable, tables and filters.
//
// The page is a plain HTML form with no script. Each button runs one of the
// actions on the session's store. The page is then drawn again from the store's
// own files, and from the trace of the latest lookup.
package playground

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/dustin/go-humanize/english"
)

const (
	maxRequestBytes = 16 << 10
	requestTimeout  = 30 * time.Second
	securityPolicy  = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'"
)

//go:embed page.html style.css
var files embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{"plural": english.Plural}).ParseFS(files, "page.html"))

// Serve prints the page's address, and serves it on the loopback interface until
// ctx ends. Port 0 means any that is free.
func Serve(ctx context.Context, port uint16, stdout io.Writer) (err error) {
	s, err := newSession()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(stdout, "Open http://%s/ in a browser. Press Ctrl-C to stop.\n", listener.Addr())
	server := &http.Server{Handler: newHandler(s), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newHandler(s *session) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.servePage)
	mux.HandleFunc("POST /{$}", s.serveAction)
	mux.Handle("GET /style.css", http.FileServerFS(files))
	return sameOriginOnly(http.MaxBytesHandler(mux, maxRequestBytes))
}

// sameOriginOnly refuses the requests that another site makes through the
// student's browser. That includes a site whose name resolves to this computer.
func sameOriginOnly(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asPost := r.Clone(r.Context())
		asPost.Method = http.MethodPost // Check lets every GET through
		if !isLoopback(r.Host) || protection.Check(asPost) != nil {
			http.Error(w, "The playground answers only its own page. Type the address that kvbench printed.", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// isLoopback ignores the port, which an SSH tunnel may change.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name)
	return name == "localhost" || address.IsLoopback()
}

func (s *session) servePage(w http.ResponseWriter, _ *http.Request) {
	var html bytes.Buffer
	p, err := s.page()
	if err == nil {
		err = pageTemplate.Execute(&html, p)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w) // the browser may have gone
}

// serveAction redirects to the page, so that reloading it repeats nothing.
func (s *session) serveAction(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	act, ok := actions[r.PostForm.Get("action")]
	if !ok {
		http.Error(w, "no such action", http.StatusBadRequest)
		return
	}
	s.run(act, r.PostForm)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
