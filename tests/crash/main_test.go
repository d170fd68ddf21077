// Package crash tests that the store keeps its data through power cuts, killed
// processes and failing calls. SIFT_LONG=1 runs the long versions.
package crash

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirVar); dir != "" {
		fmt.Println(writeUntilKilled(dir))
		os.Exit(1)
	}
	// Thousands of tiny stores make much garbage and hardly any live heap.
	debug.SetGCPercent(1000)
	m.Run()
}

// scale picks between the default size of a test and its long one.
func scale(short, long int) int {
	if os.Getenv("SIFT_LONG") == "1" {
		return long
	}
	return short
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// callSite names the store's functions on the stack, innermost first, as in
// "Sync < commit < lead < submit < Write <".
func callSite() string {
	pcs := make([]uintptr, 64)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	var site []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name := frame.Function
		if strings.Contains(name, "/tests/crash.") && len(site) > 0 {
			break // beyond this is the store whose hook opened this one
		}
		ours := strings.Contains(name, "/siftkv/") && !strings.Contains(name, "/tests/crash.") && !strings.Contains(name, "/faultfs.")
		// The compiler's names for closures and loop bodies have digits.
		if name = name[strings.LastIndex(name, ".")+1:]; ours && !strings.ContainsAny(name, "0123456789") {
			site = append(site, name)
		}
	}
	return strings.Join(site, " < ") + " <"
}
