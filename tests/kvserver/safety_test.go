package kvserver_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func writeFile(t *testing.T, content []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(name, content, 0o600))
	return name
}

func TestRefusesToStart(t *testing.T) {
	for flag, want := range map[string]string{
		"--password-file=" + writeFile(t, []byte("\n")): "is empty",
		"--tls-cert=cert.pem":                           "must be given together",
		"--max-request=1GiB":                            "the maximum is 256MiB",
		"--max-clients=0":                               "at least 1",
		"--dir=":                                        "--dir is required",
		"-test.v":                                       "unknown flag: -test.v",
		"--max-client-memory=100MiB":                    "four times --max-request",
	} {
		dir := filepath.Join(t.TempDir(), "store")
		cmd := command(dir, flag)
		timeout := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }) // in case it starts
		out, _ := cmd.CombinedOutput()
		timeout.Stop()
		if _, err := os.Stat(dir); err == nil || cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v: %s", flag, cmd.ProcessState, out)
		}
	}
}

func TestPassword(t *testing.T) {
	byVariable := command(t.TempDir())
	byVariable.Env = append(byVariable.Env, "KVSERVER_PASSWORD=secret")
	for _, s := range []*server{launch(t, byVariable), start(t, "--password-file", writeFile(t, []byte("secret\n")))} {
		w := s.dial(t)
		for _, command := range []string{"GET k", "BF.EXISTS f x", "MULTI", "INFO", "HELLO 3"} {
			w.expect(command, "-NOAUTH Authentication required.")
		}
		for _, command := range []string{"AUTH secre", "AUTH root secret", `HELLO 3 AUTH default ""`} {
			w.expect(command, "-WRONGPASS …")
		}
		w.expect("*2\r\n$4\r\nAUTH\r\n$100000", "-ERR Protocol error: …")

		w = s.dial(t)
		w.expect("AUTH secret", "+OK")
		w.expect("SET k "+strings.Repeat("v", 30000), "+OK")
		for _, protocol := range []int{2, 3} {
			equal(t, s.client(t, redis.Options{Password: "secret", Protocol: protocol}).Exists(t.Context(), "k").Val(), 1)
		}
	}
}

func TestTLS(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certPEM, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	s := start(t, "--tls-cert", writeFile(t, certPEM),
		"--tls-key", writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})))

	ctx, c := t.Context(), s.client(t, redis.Options{TLSConfig: &tls.Config{RootCAs: roots}})
	large := strings.Repeat("0123456789", 1<<20)
	must(t, c.Set(ctx, "k", large, 0).Err())
	equal(t, c.Get(ctx, "k").Val() == large, true)
	secure := tls.Client(s.dial(t), &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
	_, err = io.WriteString(secure, "GET k\nGET k\nQUIT\n")
	must(t, err)
	replies, err := io.ReadAll(secure)
	must(t, err)
	equal(t, strings.Count(string(replies), large), 2)
	if s.client(t, redis.Options{}).Ping(ctx).Err() == nil {
		t.Error("it answered without TLS")
	}
}

func TestDropsHTTP(t *testing.T) {
	s := start(t)
	for _, head := range []string{"POST / HTTP/1.1", "GET /x HTTP/1.0", "PUT / HTTP/1.1", "Host: localhost"} {
		w := s.dial(t)
		w.send(head + "\r\n\r\nSET k v\r\n")
		equal(t, w.rest(), "")
	}
	w := s.dial(t)
	w.expect("EXISTS k", ":0")
	w.expect("*3\r\n$6\r\nNOSUCH\r\n$1\r\nk\r\n$8\r\nHTTP/1.1", "-ERR unknown command…")
}

func TestRequestLimits(t *testing.T) {
	s := start(t, "--max-request", "100KiB", "--max-queued", "2")
	for request, want := range map[string]string{
		"*2\r\n$3\r\nGET\r\n$102400":                          "invalid bulk length: a request may take 102400 bytes",
		"*1\r\n$3000000\r\n" + strings.Repeat("x", 3_000_000): "invalid bulk length…",
		"*9999999":                  "invalid multibulk length",
		strings.Repeat("x", 70_000): "too big inline request",
	} {
		w := s.dial(t)
		w.expect("PING", "+PONG")
		w.expect(request, "-ERR Protocol error: "+want)
		equal(t, w.rest(), "")
	}
	w, large := s.dial(t), "SET k "+strings.Repeat("v", 60_000)
	for command, accepted := range map[string]int{"SET k v": 2, large: 1} {
		w.expect("MULTI", "+OK")
		for range accepted {
			w.expect(command, "+QUEUED")
		}
		w.expect(command, "-ERR a transaction may queue …")
		w.expect("EXEC", "-EXECABORT …")
	}
	w.expect("EXISTS k", ":0")
	w.expect("*3\r\n$3\r\nSET\r\n$65537\r\n"+strings.Repeat("k", 65537)+"\r\n$1\r\nv", "-ERR a key may take 65536 bytes")
}

func TestClientLimit(t *testing.T) {
	s := start(t, "--max-clients", "1")
	first := s.dial(t)
	first.expect("PING", "+PONG")
	s.dial(t).expect("PING", "-ERR max number of clients reached…")
	first.expect("QUIT", "+OK")
	must(t, first.Close())
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		w := s.dial(t)
		w.send("PING\n")
		reply := w.reply()
		if must(t, w.Close()); reply == "+PONG" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(reply)
		}
	}
}

func TestClientsLeaveTheStoreItsDescriptors(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("it needs ulimit")
	}
	cmd := command(t.TempDir(), "--no-sync")
	cmd.Path, cmd.Args = shell, append([]string{"sh", "-c", `ulimit -n 200 && exec "$@"`, "sh"}, cmd.Args...)
	s := launch(t, cmd)
	first := s.dial(t)
	first.expect("PING", "+PONG")
	for range 200 {
		s.dial(t)
	}
	value := strings.Repeat("v", 1<<20)
	for i := 0; i < 80 && !t.Failed(); i++ { // more than a memtable, so the store needs new files
		first.expect(fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s", len(value), value), "+OK")
	}
	equal(t, strings.Contains(s.stop(os.Kill), "lowered --max-clients"), true)
}

func TestUnreadReplies(t *testing.T) {
	s, value := start(t, "--max-unread", "24MiB"), strings.Repeat("v", 50_000)
	w := s.dial(t)
	// More than the sockets hold, both ways, before the client reads anything.
	w.send(strings.Repeat("ECHO "+value+"\n", 400))
	for range 400 {
		equal(t, w.reply() == "$"+value, true)
	}
	w.expect("SET k "+value, "+OK")
	w.send(strings.Repeat("GET k\n", 20_000) + strings.Repeat("ECHO "+value+"\n", 400))
	reply := w.reply()
	for reply == "$"+value {
		reply = w.reply()
	}
	equal(t, strings.HasPrefix(reply, "-ERR unread replies are over the limit"), true)
	if _, err := w.in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("then came %v", err)
	}
	s.dial(t).expect("MGET"+strings.Repeat(" k", 20_000), "-ERR unread replies …")
}

func TestFilterMemoryLimit(t *testing.T) {
	w := start(t, "--max-filter-memory", "64KiB").dial(t)
	w.expect("BF.RESERVE b 0.01 1000000000", "-ERR Insufficient memory to create filter")
	w.expect("CF.RESERVE c 100000", "-ERR Insufficient memory to create filter")
	w.expect("BF.RESERVE b 0.00001 2 EXPANSION 32768", "+OK")
	w.expect("BF.MADD b 1 2 3 1", "[:1 :1 -ERR problem inserting into filter :0]")
	w.expect("CF.RESERVE c 4 EXPANSION 32768", "+OK")
	w.expect(fmt.Sprintln(append([]any{"CF.INSERT c ITEMS"}, items(20)...)...), "[:1 … :-1]")
	w.expect("CF.ADD c x", "-ERR Insufficient memory")
	w.expect("BF.RESERVE half 0.01 30000", "+OK")
	w.expect("BF.RESERVE other 0.01 30000", "-ERR Insufficient memory to create filter")
	w.expect("DEL half", ":1")
	w.expect("BF.RESERVE other 0.01 30000", "+OK")
}

func TestLayerLimit(t *testing.T) {
	w := start(t).dial(t)
	many := fmt.Sprintln(items(6000)...)
	w.expect("BF.RESERVE b 0.01 1 EXPANSION 1", "+OK")
	w.expect("BF.MADD b "+many, "[:1 … -ERR problem inserting into filter]")
	w.expect("BF.INFO b FILTERS", "[:256]")
	w.expect("CF.INSERTNX c CAPACITY 4 ITEMS "+strings.Repeat("x ", 10), "[:1 :0 …]")
	w.expect("CF.INSERT c ITEMS"+strings.Repeat(" y", 20_000), "[:1 … :-1]")
	w.expect("CF.INFO c", "[… +Number of filters :256 …]")
}
