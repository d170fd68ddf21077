// Package browser_test drives "kvbench playground" in Chromium. It is a module of
// its own, so that programs that embed Sift do not inherit the browser library.
//
//	go -C tests/browser test                     # finds Chromium or Chrome by itself
//	go -C tests/browser test -screenshots DIR    # also saves a picture of each state
package browser_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save a picture of each state in this directory")

// startPlayground builds and starts the command, and returns the address that it prints.
func startPlayground(t *testing.T) string {
	dir := t.TempDir()
	if output, err := exec.Command("go", "-C", "../..", "build", "-o", dir, "./cmd/kvbench").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	cmd := exec.Command(filepath.Join(dir, "kvbench"), "playground")
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, cmd.Process.Signal(os.Interrupt))
		must(t, cmd.Wait())
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(line)
	if address == "" {
		t.Fatalf("no loopback address in %q", line)
	}
	return address
}

// startBrowser leaves the sandbox to chromedp, which turns it off only for root.
func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tab is the page, as a student sees and works it.
type tab struct {
	*testing.T
	ctx   context.Context
	width int64
	loads int
}

func evaluate[T any](p *tab, format string, args ...any) T {
	p.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	must(p.T, err)
	return result
}

// fill types into a field, in place of what it holds.
func (p *tab) fill(name, text string) {
	p.Helper()
	evaluate[bool](p, `{ const field = document.querySelector("input[name=%s]"); field.value = ""; field.focus(); true }`, name)
	must(p.T, chromedp.Do(p.ctx, chromedp.KeyEvent(text)))
}

func (p *tab) choose(name, value string) {
	p.Helper()
	must(p.T, chromedp.Do(p.ctx, chromedp.SetValue(chromedp.CSS("select[name="+name+"]"), value)))
}

// press clicks the button with this label.
func (p *tab) press(label string) {
	p.Helper()
	button := fmt.Sprintf(`[...document.querySelectorAll("button")].find(b => b.textContent == %q)`, label)
	p.load(label, chromedp.Click(chromedp.JSPath(button)))
}

// load does something that loads the page, and checks what must hold in every state.
func (p *tab) load(name string, action chromedp.Action[chromedp.Void]) {
	p.Helper()
	response, err := chromedp.RunResponse(p.ctx, action)
	must(p.T, err)
	if response.Status != 200 {
		p.Fatalf("%s: status %d", name, response.Status)
	}
	if width := evaluate[int64](p, `document.documentElement.scrollWidth`); width > p.width {
		p.Errorf("%s: the page is %d pixels wide in a window of %d", name, width, p.width)
	}
	const files = `performance.getEntriesByType("resource").map(r => r.name.replace(location.origin, "") + " " + r.responseStatus).join()`
	if loaded := evaluate[string](p, files); loaded != "/style.css 200" {
		p.Errorf("%s: the page loaded %q", name, loaded)
	}
	p.loads++
	if *screenshots != "" {
		png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		must(p.T, err)
		file := fmt.Sprintf("%d-%02d-%s.png", p.width, p.loads, strings.ReplaceAll(name, " ", "-"))
		must(p.T, os.WriteFile(filepath.Join(*screenshots, file), png, 0o600))
	}
}

// text returns the visible text of the matching elements, with "|" between them.
func (p *tab) text(selector string) string {
	p.Helper()
	return evaluate[string](p, `[...document.querySelectorAll(%q)].map(e => e.innerText).join("|")`, selector)
}

func (p *tab) shows(selector, want string) {
	p.Helper()
	if got := p.text(selector); !strings.Contains(got, want) {
		p.Errorf("%s shows %q, want %q", selector, got, want)
	}
}

func (p *tab) count(selector string) int {
	p.Helper()
	return evaluate[int](p, `document.querySelectorAll(%q).length`, selector)
}

func (p *tab) has(want int, selector string) {
	p.Helper()
	if got := p.count(selector); got != want {
		p.Errorf("the page has %d of %s, want %d", got, selector, want)
	}
}
