package guava

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

// item is the same as in Peer.java. Its lengths cover every tail of the hash.
func item(i int) string { return strings.Repeat("é", i%20) + strconv.Itoa(i) }

func TestBothDirectionsAgainstJava(t *testing.T) {
	jar := os.Getenv("SIFT_GUAVA_JAR")
	if jar == "" {
		t.Skip("set SIFT_GUAVA_JAR to the path of guava.jar to run it")
	}
	cases := []struct {
		capacity int
		rate     float64
		strategy byte
	}{{2, 0.5, strategy64}, {1000, 0.03, strategy64}, {100_003, 0.01, strategy64}, {5000, 1e-9, strategy64}, {5000, 0.1, strategy32}}
	dir, args := t.TempDir(), []string{"-cp", jar, filepath.Join("testdata", "Peer.java")}
	path := func(i int) string { return filepath.Join(dir, strconv.Itoa(i)) }
	var ours []*Filter
	for i, c := range cases {
		f, err := New(c.capacity, c.rate)
		fuzzing.Must(t, err)
		f.strategy = c.strategy
		for n := range c.capacity {
			f.AddString(item(n))
		}
		fuzzing.Must(t, os.WriteFile(path(i), saved(t, f), 0o600))
		ours, args = append(ours, f), append(args, path(i), strconv.Itoa(c.capacity), fmt.Sprint(c.rate))
	}
	if output, err := exec.CommandContext(t.Context(), "java", args...).CombinedOutput(); err != nil {
		t.Fatalf("java: %v\n%s", err, output)
	}
	for i, c := range cases {
		file, err := os.ReadFile(path(i) + ".java")
		fuzzing.Must(t, err)
		theirs, err := Read(bytes.NewReader(file))
		fuzzing.Must(t, err)
		if c.strategy == strategy64 && !bytes.Equal(file, saved(t, ours[i])) {
			t.Errorf("%+v: the files differ", c)
		}
		answers, err := os.ReadFile(path(i) + ".answers")
		fuzzing.Must(t, err)
		for n := range 2 * c.capacity {
			if n < c.capacity && (answers[n] != '1' || !theirs.MayContainString(item(n))) {
				t.Fatalf("%+v: item %d was lost on the way", c, n)
			}
			if ours[i].MayContainString(item(n)) != (answers[n] == '1') {
				t.Fatalf("%+v: Guava answers otherwise for item %d", c, n)
			}
		}
	}
}
